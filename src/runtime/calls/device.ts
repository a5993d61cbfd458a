import { type Call, fail } from '../call.js';
import type { Context, Handlers } from '../context.js';
import { attributeOf, encodeProperties } from '../properties.js';

const HEAP_LIMIT = 2;
const DEFAULT_LIMITS = [1024, 8650752, 8388608, 2, 2048, 64, 0];
const LAST_ATTRIBUTE = 147;

function requireDevice(call: Call, index: number): void {
  if (call.int(index) !== 0)
    fail('cudaErrorInvalidDevice', `there is no device ${call.int(index)}`, 'choose one below cudaGetDeviceCount');
}

/** A pair of calls that set and get an int which has no effect on the emulator. */
const keptInt = (setter: string, getter: string, initial: number): Handlers => ({
  [setter]: (call, { settings }) => void settings.set(setter, BigInt(call.int(0))),
  [getter]: (call, { settings }) => call.giveInts(0, Number(settings.get(setter) ?? initial)),
});

function reset(call: Call, context: Context): void {
  context.reset(call.site);
  context.setting.emulator.heapLimit = DEFAULT_LIMITS[HEAP_LIMIT]!;
}

export const DEVICE_CALLS: Handlers = {
  cudaGetDeviceCount: (call) => call.giveInts(0, 1),
  cudaGetDevice: (call) => call.giveInts(0, 0),
  cudaChooseDevice: (call) => call.giveInts(0, 0),
  cudaSetDevice: (call) => requireDevice(call, 0),
  cudaInitDevice: (call) => requireDevice(call, 0),
  cudaDeviceReset: reset,
  cudaThreadExit: reset,
  cudaRuntimeGetVersion: (call, { version }) => call.giveInts(0, version),
  cudaDriverGetVersion: (call, { version }) => call.giveInts(0, version),
  cudaGetDeviceProperties(call, { setting, version }) {
    requireDevice(call, 1);
    call.give(0, encodeProperties(setting.gpu, version));
  },
  cudaDeviceGetAttribute(call, { setting }) {
    requireDevice(call, 2);
    if (call.int(1) < 1 || call.int(1) > LAST_ATTRIBUTE) fail('cudaErrorInvalidValue');
    call.giveInts(0, attributeOf(setting.gpu, call.int(1)));
  },
  cudaDeviceGetPCIBusId: (call) => call.give(0, Buffer.from('0000:01:00.0\0').subarray(0, call.int(1))),
  cudaDeviceCanAccessPeer(call) {
    for (const index of [1, 2]) requireDevice(call, index);
    call.giveInts(0, 0);
  },
  cudaDeviceGetStreamPriorityRange(call) {
    if (call.pointer(0)) call.giveInts(0, 0);
    if (call.pointer(1)) call.giveInts(1, -5);
  },
  cudaDeviceSetLimit(call, { settings, setting }) {
    if (DEFAULT_LIMITS[call.int(0)] === undefined) fail('cudaErrorInvalidValue');
    settings.set(`limit ${call.int(0)}`, call.pointer(1));
    if (call.int(0) === HEAP_LIMIT) setting.emulator.heapLimit = call.size(1);
  },
  cudaDeviceGetLimit(call, { settings }) {
    call.giveWords(
      0,
      settings.get(`limit ${call.int(1)}`) ?? DEFAULT_LIMITS[call.int(1)] ?? fail('cudaErrorInvalidValue'),
    );
  },
  ...keptInt('cudaSetDeviceFlags', 'cudaGetDeviceFlags', 8),
  ...keptInt('cudaDeviceSetCacheConfig', 'cudaDeviceGetCacheConfig', 0),
  ...keptInt('cudaDeviceSetSharedMemConfig', 'cudaDeviceGetSharedMemConfig', 1),
  cudaCtxResetPersistingL2Cache() {},
  cudaProfilerStart() {},
  cudaProfilerStop() {},
};
