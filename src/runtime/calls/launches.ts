import { FUNCTION_ATTRIBUTE } from '../../cuda/attributes.js';
import type { CudaErrorName } from '../../cuda/error-codes.js';
import { Kernel } from '../../emulator/kernel.js';
import type { Fault } from '../../emulator/site.js';
import {
  type KernelResources,
  mostDynamicSharedBytes,
  mostSharedBytesPerBlock,
  mostThreadsPerBlock,
  occupancyOfLaunch,
  type Refusal,
  refusalOf,
} from '../../gpus/launch-limits.js';
import type { Shape } from '../../gpus/shape.js';
import { UnsupportedError } from '../../system/errors.js';
import { type Call, CudaFailure, fail } from '../call.js';
import type { Context, Handler, Handlers } from '../context.js';
import type { Work } from '../graph.js';
import { gatherArguments, readLaunchConfig } from '../launch-arguments.js';

const CRASHES: Partial<Record<Fault['kind'], CudaErrorName>> = {
  'bad-address': 'cudaErrorIllegalAddress',
  'bad-texture': 'cudaErrorIllegalAddress',
  'stack-overflow': 'cudaErrorIllegalAddress',
  misaligned: 'cudaErrorMisalignedAddress',
  assert: 'cudaErrorAssert',
  'bad-call': 'cudaErrorInvalidPc',
};

export function errorFor({ limit }: Refusal, version = 13000): CudaErrorName {
  if (limit === 'registers') return 'cudaErrorLaunchOutOfResources';
  if (limit === 'cooperative') return 'cudaErrorCooperativeLaunchTooLarge';
  return limit === 'shape' && version < 13000 ? 'cudaErrorInvalidConfiguration' : 'cudaErrorInvalidValue';
}

async function kernelAt(context: Context, stub: bigint) {
  const symbol =
    context.kernels.get(stub) ?? fail('cudaErrorInvalidDeviceFunction', 'the function is no __global__ kernel');
  const { module, variable } = context.load(symbol.owner);
  const entry = module.functions.get(symbol.name());
  if (!entry?.body)
    fail(
      'cudaErrorInvalidDeviceFunction',
      `${symbol.name()} is not in the device code`,
      'define and instantiate it whatever __CUDA_ARCH__ is',
    );
  const found = await context.setting.witness.resourcesOf({ module, entry });
  const resources: KernelResources = { ...found, mostDynamicSharedBytes: symbol.mostDynamicSharedBytes };
  return { symbol, module, entry, variable, resources };
}

/** On a GPU a kernel can take registered memory by its host address. Here it must be given the mirror's. */
function pointToMirrors({ memory }: Context, packed: Buffer): void {
  for (let at = 0; memory.registrations.length > 0 && at + 8 <= packed.length; at += 8) {
    const pointer = packed.readBigUInt64LE(at);
    // The end of a range lies just past the memory.
    const registration = memory.registrationAt(pointer) ?? memory.registrationAt(pointer - 1n);
    if (registration) packed.writeBigUInt64LE(memory.mirrored(registration, pointer), at);
  }
}

/** Checks a launch and copies its arguments now, and gives the work that runs it. */
export async function planLaunch(
  call: Call,
  context: Context,
  stub: bigint,
  shape: Shape,
  pointers: bigint,
  isCooperative = false,
): Promise<Work> {
  const { gpu, witness } = context.setting;
  const { module, entry, variable, resources } = await kernelAt(context, stub);
  const refusal = refusalOf(gpu, resources, shape, isCooperative);
  if (refusal) throw new CudaFailure(errorFor(refusal, context.version), refusal, { module, entry });
  if (pointers === 0n && entry.parameters.length > 0)
    fail('cudaErrorInvalidValue', 'the array of arguments is null', 'pass a pointer to each argument');
  const packed = gatherArguments(context.host, entry.parameters, pointers);
  pointToMirrors(context, packed);
  const addressOf = (name: string): bigint => variable(name).address;
  const launch = { ...shape, kernel: Kernel.of(module, entry), arguments: packed, isCooperative, addressOf };
  return async () => {
    if (context.crash) return;
    const outcome = await context.memory.withMirrors(() => witness.launch(launch, call.site));
    if (!context.hasLaunched) context.memory.takeManagedPages();
    context.hasLaunched = true;
    for (const part of outcome?.printed ?? []) context.printed.push(part);
    const fatal = outcome?.faults.find(({ isFatal }) => isFatal);
    if (fatal || outcome?.stoppedAt)
      context.crash = { error: (fatal && CRASHES[fatal.kind]) ?? 'cudaErrorLaunchFailure', isNoticed: false };
  };
}

const launching =
  (isCooperative: boolean): Handler =>
  async (call, context) => {
    const shape = { grid: call.dim3(1), block: call.dim3(3), dynamicSharedBytes: call.size(6) };
    const work = await planLaunch(call, context, call.pointer(0), shape, call.pointer(5), isCooperative);
    await context.enqueue(context.stream(call, call.pointer(7)), 'kernel', work);
  };

const residentBlocks: Handler = async (call, context) => {
  const { resources } = await kernelAt(context, call.pointer(1));
  const [threads, dynamicSharedBytes] = [call.int(2), call.size(3)];
  const { gpu } = context.setting;
  if (threads <= 0) fail('cudaErrorInvalidValue');
  const fits =
    threads <= mostThreadsPerBlock(gpu, resources) && dynamicSharedBytes <= mostDynamicSharedBytes(resources);
  call.giveInts(
    0,
    fits ? occupancyOfLaunch(gpu, resources, { block: [threads, 1, 1], dynamicSharedBytes }).blocksPerSm : 0,
  );
};

export const LAUNCH_CALLS: Handlers = {
  __cudaLaunchKernel: launching(false),
  cudaLaunchKernel: launching(false),
  cudaLaunchCooperativeKernel: launching(true),
  async cudaLaunchKernelExC(call, context) {
    const { shape, stream, isCooperative, hasClusters } = readLaunchConfig(context.host, call.required(0));
    if (hasClusters) throw new UnsupportedError('a launch of thread block clusters');
    const work = await planLaunch(call, context, call.pointer(1), shape, call.pointer(2), isCooperative);
    await context.enqueue(context.stream(call, stream), 'kernel', work);
  },
  async cudaFuncGetAttributes(call, context) {
    const { module, resources } = await kernelAt(context, call.pointer(1));
    const { gpu } = context.setting;
    const sizes = BigUint64Array.from([resources.staticSharedBytes, 0, resources.localBytesPerThread ?? 0], BigInt);
    const ints = new Int32Array(30);
    ints.set([
      mostThreadsPerBlock(gpu, resources),
      resources.registersPerThread ?? 32,
      module.architecture,
      gpu.capability,
      0,
      mostDynamicSharedBytes(resources),
      -1,
    ]);
    call.give(0, Buffer.concat([new Uint8Array(sizes.buffer), new Uint8Array(ints.buffer)]));
  },
  async cudaFuncSetAttribute(call, context) {
    const { symbol, resources } = await kernelAt(context, call.pointer(0));
    if (call.int(1) !== FUNCTION_ATTRIBUTE.mostDynamicSharedBytes) return;
    const most = mostSharedBytesPerBlock(context.setting.gpu) - resources.staticSharedBytes;
    if (call.int(2) < 0 || call.int(2) > most)
      fail(
        'cudaErrorInvalidValue',
        `this GPU gives the kernel at most ${most} bytes of dynamic shared memory`,
        'ask for less',
      );
    symbol.mostDynamicSharedBytes = call.int(2);
  },
  cudaFuncSetCacheConfig() {},
  cudaFuncSetSharedMemConfig() {},
  cudaOccupancyMaxActiveBlocksPerMultiprocessor: residentBlocks,
  cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags: residentBlocks,
};
