import type { MemoryKind } from '../../results/profile.js';

export const ALLOCATORS: Record<string, MemoryKind> = {
  cuMemAlloc: 'device',
  cuMemAllocPitch: 'device',
  cuMemAllocAsync: 'device',
  cuMemAllocFromPoolAsync: 'device',
  cuMemAllocManaged: 'managed',
  cuMemAllocHost: 'pinned',
  cuMemHostAlloc: 'pinned',
};
export const RELEASERS = ['cuMemFree', 'cuMemFreeAsync', 'cuMemFreeHost'];
export const RESETS = ['cuDevicePrimaryCtxReset', 'cuCtxDestroy'];
export const LAUNCHERS = ['cuLaunchKernel', 'cuLaunchCooperativeKernel', 'cuLaunchKernelEx'];
export const FILE_LOADERS = ['cuLibraryLoadFromFile', 'cuModuleLoad'];
export const LOADERS = [
  'cuLibraryLoadData',
  'cuModuleLoadData',
  'cuModuleLoadDataEx',
  'cuModuleLoadFatBinary',
  ...FILE_LOADERS,
];
export const UNLOADERS = ['cuLibraryUnload', 'cuModuleUnload'];

/** The driver's calls that the agent is to watch, each with a letter from `Interest` in native/agent.cpp. */
export const WATCHED = [
  ...Object.keys(ALLOCATORS).map((name) => `${name}=${name.endsWith('Pitch') ? 'p' : 'm'}`),
  'cuMemcpy*=y',
  ...LOADERS.map((name) => `${name}=l`),
  ...[...UNLOADERS, ...RESETS].map((name) => `${name}=u`),
  ...LAUNCHERS.map((name) => `${name}=${name.endsWith('Ex') ? 'c' : 'k'}`),
  ...[
    ...RELEASERS,
    'cuStreamBeginCapture',
    'cuStreamBeginCaptureToGraph',
    'cuStreamEndCapture',
    'cuGraphLaunch',
    'cuMemset*',
    'cuCtxSynchronize',
    'cuStreamSynchronize',
    'cuEventSynchronize',
    'cuIpcGetMemHandle',
  ].map((name) => `${name}=r`),
]
  .map((item) => ` ${item}`)
  .join('');
