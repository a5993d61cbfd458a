import type { Triple } from '../gpus/shape.js';
import { ADDRESS_MODES, type Format, type Image, type Sampling } from '../gpus/texture.js';

/** The structs of cuda.h that describe arrays, textures and copies of boxes. */

export const RESOURCE_TYPE = { array: 0, linear: 2, pitched: 3 } as const;
const MEMORY_TYPE = { host: 1, array: 3, unified: 4 } as const;
export const [READ_AS_INTEGER, NORMALIZED_COORDINATES] = [1, 2];
export const [RESOURCE_BYTES, SAMPLING_BYTES] = [144, 104];
const SURFACE_LOAD_STORE = 2;

/** By CUarray_format. */
export const FORMATS: Record<number, [Format['kind'], number]> = {
  1: ['unsigned', 1],
  2: ['unsigned', 2],
  3: ['unsigned', 4],
  8: ['signed', 1],
  9: ['signed', 2],
  10: ['signed', 4],
  16: ['float', 2],
  32: ['float', 4],
};

const words = (values: (number | bigint)[], bytes = 8 * values.length): Uint8Array =>
  Buffer.concat([new Uint8Array(BigUint64Array.from(values, BigInt).buffer)], bytes);

/** A CUarray_format and the number of channels, as one word. */
function formatWord({ kind, channelBytes, channels }: Format): number {
  const [code] = Object.entries(FORMATS).find(([, format]) => format[0] === kind && format[1] === channelBytes)!;
  return Number(code) + channels * 2 ** 32;
}

/** A depth of 0 makes a 2D array. */
export const arrayDescriptor = (format: Format, extent: Triple): Uint8Array =>
  words([...extent, formatWord(format), SURFACE_LOAD_STORE]);

export const resourceDescriptor = (over: bigint | Image): Uint8Array =>
  words(
    typeof over === 'bigint'
      ? [RESOURCE_TYPE.array, over]
      : [RESOURCE_TYPE.pitched, over.address, formatWord(over), over.extent[0], over.extent[1], over.pitch],
    RESOURCE_BYTES,
  );

export function textureDescriptor(sampling: Sampling): Uint32Array {
  const { addressModes, isFiltered, readsNormalized, hasNormalizedCoordinates, border } = sampling;
  const flags = (readsNormalized ? 0 : READ_AS_INTEGER) | (hasNormalizedCoordinates ? NORMALIZED_COORDINATES : 0);
  const descriptor = new Uint32Array(SAMPLING_BYTES / 4);
  descriptor.set([...addressModes.map((mode) => ADDRESS_MODES.indexOf(mode)), Number(isFiltered), flags]);
  descriptor.set(border, 10);
  return descriptor;
}

/** Where a box starts: in a CUDA array, with x in bytes, or in linear memory. */
export type BoxEnd = { array: bigint; origin: Triple } | { address: bigint; pitch: number; rowsPerSlice: number };

/** A CUDA_MEMCPY3D. The size is in bytes, rows and slices. */
export function boxCopy(to: BoxEnd, from: BoxEnd, size: Triple, linear: 'host' | 'unified' = 'unified'): Uint8Array {
  const fields = (end: BoxEnd): (number | bigint)[] =>
    'array' in end
      ? [...end.origin, 0, MEMORY_TYPE.array, 0, 0, end.array, 0, 0, 0]
      : [0, 0, 0, 0, MEMORY_TYPE[linear], end.address, end.address, 0, 0, end.pitch, end.rowsPerSlice];
  return words([...fields(from), ...fields(to), ...size]);
}
