import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { type BuildRequest, buildProgram, buildPtx, isBuildInput } from '../cuda/build.js';
import { findGpu } from '../cuda/driver.js';
import type { Gpu } from '../gpus/models.js';
import { parseLaunch } from '../launch/parse.js';
import { LARGEST_PTX_BYTES, parsePtx } from '../ptx/parse.js';
import { type Recorder, record } from '../record/record.js';
import type { CheckResult } from '../results/result.js';
import { cached, digest } from '../system/cache.js';
import { MemlaneError, unknownName } from '../system/errors.js';
import { findProgram } from '../system/programs.js';
import { modelOf } from './measured-gpu.js';
import { resultOf } from './result.js';

export interface CheckRequest {
  /** Source files, or one PTX file, or one program. */
  targets: string[];
  programArguments: string[];
  includeFolders: string[];
  nvccFlags: string[];
  launch?: string;
  emulate?: boolean;
  gpu?: string;
  exact?: boolean;
  quick?: boolean;
  kernel?: string;
  interruption: AbortSignal;
}

/** A request, with where it will run. */
interface Job extends Omit<CheckRequest, 'gpu'> {
  gpu: Gpu;
  isEmulated: boolean;
  notes: string[];
}

export async function check(request: CheckRequest): Promise<CheckResult> {
  const { emulate, exact = false, quick = false, launch } = request;
  const { gpu: modelled, notes } = await modelOf(request.gpu ?? 'h100');
  const isWanted = kernelFilter(request.kernel);
  const real = emulate || quick || request.gpu ? undefined : findGpu();
  const job = { ...request, gpu: real ?? modelled, isEmulated: !real, notes };
  const recorder = await (launch === undefined ? programRecorder(job) : launchRecorder(job, launch));
  const seen = new Set<string>();
  const options = { isExact: exact, isQuick: quick, isWanted: (name: string) => seen.add(name) && isWanted(name) };
  const run = await record(real ? 'gpu' : 'emulator', job.gpu, options, recorder);
  run.notes.unshift(...job.notes);
  if (request.kernel && seen.size > 0 && ![...seen].some(isWanted)) {
    const { message, fix } = unknownName('launched kernel', request.kernel, [...seen]);
    run.gaps.push({ message, fix, isFailure: true });
  }
  return resultOf(run);
}

function kernelFilter(pattern = ''): (name: string) => boolean {
  try {
    const expression = new RegExp(pattern);
    return (name) => expression.test(name);
  } catch (error) {
    throw new MemlaneError(
      `--kernel: ${(error as Error).message}`,
      "give a part of the kernel's name, or a regular expression such as 'scan|sort'",
    );
  }
}

function requireFile(path: string): number {
  const status = statSync(path, { throwIfNoEntry: false });
  if (!status?.isFile())
    throw new MemlaneError(
      status ? `${path} is not a file` : `there is no file ${path}`,
      'give CUDA source files, a .ptx file or a built program',
    );
  return status.size;
}

async function build(job: Job, builder: typeof buildProgram, sources = job.targets): Promise<string> {
  job.targets.forEach(requireFile);
  const { includeFolders, nvccFlags: flags, gpu, isEmulated, interruption: signal } = job;
  const request: BuildRequest = {
    sources,
    includeFolders,
    flags,
    capability: gpu.capability,
    needsMachineCode: !isEmulated,
    signal,
  };
  const { path, repairs } = await builder(request);
  if (repairs.length > 0)
    job.notes.push(`the code does not build as it is, so memlane ${repairs.join('; ')}. Your files are unchanged`);
  return path;
}

async function programRecorder(job: Job): Promise<Recorder> {
  const [first = '', ...others] = job.targets;
  let path: string | undefined;
  if (job.targets.every(isBuildInput)) path = await build(job, buildProgram);
  else if (/\.(ptx|cuh)$/.test(first)) {
    throw new MemlaneError(
      `${first} has no main()`,
      "name the kernel to run, as with --launch 'scale<<<4096, 256>>>(f32[1048576], 2.0)'",
    );
  } else if (others.length > 0) {
    throw new MemlaneError(
      `${job.targets.find((target) => !isBuildInput(target))} is no source file`,
      "put a program's own arguments after --",
    );
  } else path = findProgram(first) ?? findProgram(`./${first}`);
  if (!path) {
    requireFile(first);
    throw new MemlaneError(
      `${first} is neither CUDA source nor executable`,
      'name source files .cu or .cpp; run a script through its interpreter: memlane check python -- script.py',
    );
  }
  const command = { path, args: job.programArguments, interruption: job.interruption };
  const recordProgram = job.isEmulated
    ? (await import('../record/on-emulator.js')).recordOnEmulator
    : (await import('../record/on-gpu.js')).recordOnGpu;
  return (run, log) => recordProgram(command, run, log);
}

async function launchRecorder(job: Job, text: string): Promise<Recorder> {
  const expression = parseLaunch(text);
  const [target = '', ...others] = job.targets;
  if (others.length > 0 || !/\.(cu|cuh|ptx)$/.test(target))
    throw new MemlaneError('--launch needs one .cu, .cuh or .ptx file', 'name only the file that holds the kernel');
  if (requireFile(target) > LARGEST_PTX_BYTES)
    throw new MemlaneError(`${target} is larger than the limit of 256 MiB`, 'compile only the kernel to be checked');
  let source = target;
  if (!target.endsWith('.ptx') && expression.kernel.includes('<')) {
    // A template has no code until something uses it.
    const user = `#include "${resolve(target)}"\nconst void *memlaneKernel = (const void *)${expression.kernel};\n`;
    source = join(
      await cached(`template-${digest(user)}`, (folder) => writeFileSync(join(folder, 'launch.cu'), user)),
      'launch.cu',
    );
  }
  const ptx = target.endsWith('.ptx') ? target : await build(job, buildPtx, [source]);
  const module = parsePtx(new TextDecoder().decode(readFileSync(ptx)), ptx === target ? target : undefined);
  const { recordSingleLaunch } = await import('../record/single-launch.js');
  const { EmulatedDevice } = await import('../device/emulated-device.js');
  const { DriverDevice } = await import('../device/driver-device.js');
  return async (run, log) => {
    const device = job.isEmulated ? new EmulatedDevice(job.gpu) : new DriverDevice();
    try {
      await recordSingleLaunch({ device, module, expression, interruption: job.interruption }, run, log);
    } finally {
      await device.close();
    }
  };
}
