import type { MemoryKind } from '../../results/profile.js';
import { type Movement, movementOf } from '../../results/timeline.js';
import { PAGE_BYTES } from '../../system/libc.js';
import { alignUp } from '../../system/numbers.js';
import { type Call, fail, ON_STACK } from '../call.js';
import type { Context, Handler, Handlers } from '../context.js';
import type { Block } from '../memory.js';

const PITCH_ALIGNMENT = 512;
const HOST_MAPPED = 2;
const DEFAULT_POOL = 0x9000n;
const DEVICE_LOCATION = 1;
const MEMORY_TYPES = { unregistered: 0, pinned: 1, device: 2, managed: 3 };

function allocate(call: Call, context: Context, bytes: number, memory: MemoryKind = 'device'): bigint {
  if (!call.name.endsWith('Async')) context.captures.checkUnsafeCall(call.thread);
  if (bytes === 0) return 0n;
  const { witness, gpu } = context.setting;
  // More than the emulator can hold, but what a GPU would make of it is known.
  if (memory === 'managed' && bytes > gpu.memoryBytes)
    witness.did({ kind: 'allocate', movement: { to: memory, bytes } });
  const block = context.memory.allocate(bytes, { memory, site: call.site, owner: 'program' });
  witness.allocated(block);
  witness.did({ kind: 'allocate', movement: movementOf(block) });
  return block.address;
}

export function allocateForGraph({ site }: Call, { memory }: Context, bytes: number): bigint {
  return memory.allocate(bytes, { memory: 'device', site, owner: 'graph' }).address;
}

const allocating =
  (memory: MemoryKind): Handler =>
  (call, context) => {
    call.required(0);
    call.giveWords(0, allocate(call, context, call.size(1), memory));
  };

const allocatingOn =
  (streamAt: number): Handler =>
  (call, context) => {
    call.required(0);
    const stream = context.stream(call, call.pointer(streamAt));
    if (!context.captures.of(stream)) return call.giveWords(0, allocate(call, context, call.size(1)));
    context.enqueue(stream, 'allocate', () => {});
    call.giveWords(0, allocateForGraph(call, context, call.size(1)));
  };

function blockToFree(call: Call, { memory }: Context, isPinned: boolean): Block {
  const block = memory.near(call.pointer(0));
  if (block?.freedAt) fail('cudaErrorInvalidValue', 'the memory has been freed already', 'free it once');
  if (block?.address !== call.pointer(0) || block.owner === 'runtime' || (block.memory === 'pinned') !== isPinned) {
    const fix =
      'pass the very pointer that was allocated: cudaFree for cudaMalloc, cudaFreeHost for cudaMallocHost, free for malloc';
    fail('cudaErrorInvalidValue', 'the pointer is not the start of an allocation of this kind', fix);
  }
  return block;
}

function release({ site }: Call, { memory, setting }: Context, block: Block): void {
  if (block.owner === 'graph') return;
  memory.free(block, site);
  setting.witness.did({ kind: 'free', movement: movementOf(block) });
}

const freeing =
  (isPinned: boolean): Handler =>
  (call, context) => {
    if (call.pointer(0) === 0n) return;
    context.captures.checkUnsafeCall(call.thread);
    context.synchronize();
    release(call, context, blockToFree(call, context, isPinned));
  };

export function symbolPiece(context: Context, symbol: bigint): { address: bigint; bytes: number } {
  const { owner, name } =
    context.variables.get(symbol) ??
    fail(
      'cudaErrorInvalidSymbol',
      'the argument is no __device__ or __constant__ variable',
      'pass the variable itself, not its address or its name in quotes',
    );
  return context.load(owner).variable(name());
}

function devicePointerOf({ memory }: Context, address: bigint): bigint | undefined {
  const registration = memory.registrationAt(address);
  return registration ? memory.mirrored(registration, address) : memory.at(address) && address;
}

/** Advice changes where managed memory lives, which nothing here can see. */
const advise: Handler = (call, { memory }) => {
  if (memory.at(call.pointer(0))?.memory !== 'managed')
    fail('cudaErrorInvalidValue', 'the memory is not managed', 'allocate it with cudaMallocManaged');
};

const prefetch: Handler = (call, context) => {
  advise(call, context);
  const [address, bytes, target] = [call.pointer(0) & ~BigInt(PAGE_BYTES - 1), call.size(1), call.int(2)];
  // CUDA 12's first form takes 0 for the device or -1 for the host. Later ones take a location's type, and flags.
  const isFirstForm = context.version < 13000 && target <= 0;
  const isToGpu = target === (isFirstForm ? 0 : DEVICE_LOCATION);
  const movement: Movement = { from: isToGpu ? 'pinned' : 'managed', to: isToGpu ? 'managed' : 'pinned', bytes };
  context.stream(call, call.pointer(isFirstForm ? 3 : 4));
  if (isToGpu) context.memory.takeManagedPages([{ address, bytes }]);
  context.setting.witness.did({ kind: 'copy', movement });
};

export const MEMORY_CALLS: Handlers = {
  cudaMalloc: allocating('device'),
  cudaMallocAsync: allocatingOn(2),
  cudaMallocFromPoolAsync: allocatingOn(3),
  cudaMallocManaged: allocating('managed'),
  cudaMallocHost: allocating('pinned'),
  cudaHostAlloc: allocating('pinned'),
  cudaMallocPitch(call, context) {
    const pitch = alignUp(call.size(2), PITCH_ALIGNMENT);
    call.giveWords(0, allocate(call, context, pitch * call.size(3)));
    call.giveWords(1, pitch);
  },
  cudaMalloc3D(call, context) {
    const [width, height, depth] = [call.size(ON_STACK), call.size(ON_STACK + 1), call.size(ON_STACK + 2)];
    const pitch = alignUp(width, PITCH_ALIGNMENT);
    call.giveWords(0, allocate(call, context, pitch * height * depth), pitch, width, height);
  },
  cudaFree: freeing(false),
  cudaFreeHost: freeing(true),
  cudaFreeAsync(call, context) {
    if (call.pointer(0) === 0n) return;
    const [stream, block] = [context.stream(call, call.pointer(1)), blockToFree(call, context, false)];
    if (context.captures.of(stream) && block.owner !== 'graph')
      fail('cudaErrorInvalidValue', 'a graph can free only memory that a graph allocates', 'free it after the capture');
    return context.enqueue(stream, 'free', () => release(call, context, block));
  },
  cudaHostRegister(call, { memory }) {
    const [address, bytes] = [call.required(0), call.size(1)];
    if (bytes === 0 || memory.at(address)) fail('cudaErrorInvalidValue');
    const end = address + BigInt(bytes);
    if (memory.registrations.some((other) => other.address < end && address < other.address + BigInt(other.bytes))) {
      fail('cudaErrorHostMemoryAlreadyRegistered');
    }
    memory.registrations.push({ address, bytes, site: call.site });
  },
  cudaHostUnregister(call, { memory }) {
    const index = memory.registrations.findIndex(({ address }) => address === call.pointer(0));
    if (index < 0) fail('cudaErrorHostMemoryNotRegistered');
    const { mirror } = memory.registrations.splice(index, 1)[0]!;
    if (mirror) memory.free(mirror, call.site);
  },
  cudaHostGetDevicePointer(call, context) {
    const pointer =
      context.memory.at(call.pointer(1))?.memory === 'device' ? undefined : devicePointerOf(context, call.pointer(1));
    call.giveWords(
      0,
      pointer ??
        fail('cudaErrorInvalidValue', 'the memory is not pinned', 'allocate it with cudaHostAlloc, or register it'),
    );
  },
  cudaHostGetFlags(call, { memory }) {
    if (memory.residenceOf(call.pointer(1)) !== 'pinned') fail('cudaErrorInvalidValue', 'the memory is not pinned');
    call.giveInts(0, HOST_MAPPED);
  },
  cudaPointerGetAttributes(call, context) {
    const address = call.pointer(1);
    const kind =
      context.memory.at(address)?.memory ?? (context.memory.registrationAt(address) ? 'pinned' : 'unregistered');
    const device = kind === 'unregistered' ? 0xfffffffen : 0n;
    call.giveWords(
      0,
      BigInt(MEMORY_TYPES[kind]) | (device << 32n),
      devicePointerOf(context, address) ?? 0n,
      kind === 'device' ? 0n : address,
    );
  },
  cudaMemGetInfo(call, { setting, memory }) {
    if (call.pointer(0))
      call.giveWords(0, Math.min(setting.gpu.memoryBytes - memory.deviceBytes, setting.emulator.allocator.freeBytes));
    if (call.pointer(1)) call.giveWords(1, setting.gpu.memoryBytes);
  },
  cudaGetSymbolAddress: (call, context) => call.giveWords(0, symbolPiece(context, call.pointer(1)).address),
  cudaGetSymbolSize: (call, context) => call.giveWords(0, symbolPiece(context, call.pointer(1)).bytes),
  cudaMemPrefetchAsync: prefetch,
  cudaMemAdvise: advise,
  cudaStreamAttachMemAsync() {},
  cudaDeviceGetDefaultMemPool: (call) => call.giveWords(0, DEFAULT_POOL),
  cudaDeviceGetMemPool: (call) => call.giveWords(0, DEFAULT_POOL),
  cudaMemPoolCreate: (call) => call.giveWords(0, DEFAULT_POOL),
  cudaDeviceSetMemPool() {},
  cudaMemPoolDestroy() {},
  cudaMemPoolTrimTo() {},
  cudaMemPoolSetAccess() {},
  cudaDeviceGraphMemTrim() {},
  // The first three attributes of a pool are ints.
  cudaMemPoolSetAttribute(call, { settings }) {
    const bytes = call.int(1) <= 3 ? 4 : 8;
    settings.set(`pool ${call.int(1)}`, Buffer.concat([call.struct(2, bytes)], 8).readBigUInt64LE());
  },
  cudaMemPoolGetAttribute(call, { settings }) {
    const value = settings.get(`pool ${call.int(1)}`);
    if (call.int(1) <= 3) call.giveInts(2, Number(value ?? 1));
    else call.giveWords(2, value ?? 0);
  },
};
