import { type Triple, volumeOf } from '../../gpus/shape.js';
import { CHANNEL_KINDS, elementBytes, type Format } from '../../gpus/texture.js';
import { UnsupportedError } from '../../system/errors.js';
import { type Call, fail, ON_STACK } from '../call.js';
import type { Context, Handlers } from '../context.js';

export const FORMAT_BYTES = 20;

/** From a cudaChannelFormatDesc: the bits of four channels, then their kind. */
export function formatOf(description: Buffer): Format {
  const bits = [0, 4, 8, 12].map((at) => description.readInt32LE(at)).filter(Boolean);
  const number = description.readInt32LE(16);
  const kind = CHANNEL_KINDS[number];
  if (number > CHANNEL_KINDS.length) throw new UnsupportedError(`the channel format of kind ${number}`);
  const isValid =
    [1, 2, 4].includes(bits.length) &&
    bits.every((width) => width === bits[0]) &&
    [kind === 'float' ? 16 : 8, 16, 32].includes(bits[0]!);
  if (!kind || !isValid)
    fail(
      'cudaErrorInvalidChannelDescriptor',
      'the format is not 1, 2 or 4 channels of 8, 16 or 32 bits',
      'pad three channels to four',
    );
  return { kind, channels: bits.length, channelBytes: bits[0]! / 8 };
}

function allocateArray(call: Call, context: Context, givenExtent: Triple, flags: number): void {
  const description = call.struct(1, FORMAT_BYTES);
  const format = formatOf(description);
  if (givenExtent[0] === 0) fail('cudaErrorInvalidValue', 'the array has no width');
  const extent = givenExtent.map((size) => size || 1) as Triple;
  const block = context.memory.allocate(volumeOf(extent) * elementBytes(format), {
    memory: 'device',
    site: call.site,
    owner: 'runtime',
    isArray: true,
  });
  const image = { ...format, address: block.address, extent, pitch: extent[0] * elementBytes(format) };
  call.giveWords(0, context.arrays.add({ ...image, block, description, givenExtent, flags }));
}

export const FORMAT_CALLS: Handlers = {
  // A struct this large is returned through a hidden first argument.
  cudaCreateChannelDesc(call) {
    call.giveInts(0, ...[1, 2, 3, 4, 5].map((index) => call.int(index)));
    return call.pointer(0);
  },
};

export const ARRAY_CALLS: Handlers = {
  cudaMallocArray: (call, context) => allocateArray(call, context, [call.size(2), call.size(3), 0], call.int(4)),
  cudaMalloc3DArray: (call, context) =>
    allocateArray(call, context, [0, 1, 2].map((word) => call.size(ON_STACK + word)) as Triple, call.int(2)),
  cudaFreeArray(call, { arrays, memory }) {
    if (call.pointer(0) !== 0n) memory.free(arrays.remove(call.pointer(0)).block, call.site);
  },
  cudaGetChannelDesc: (call, { arrays }) => call.give(0, arrays.get(call.pointer(1)).description),
  cudaArrayGetInfo(call, { arrays }) {
    const { description, givenExtent, flags } = arrays.get(call.pointer(3));
    if (call.pointer(0)) call.give(0, description);
    if (call.pointer(1)) call.giveWords(1, ...givenExtent);
    if (call.pointer(2)) call.giveInts(2, flags);
  },
};
