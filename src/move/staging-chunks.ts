import type { Triple } from '../gpus/shape.js';
import { alignUp } from '../system/numbers.js';
import type { Corner } from './steps.js';

/** Cuts a staged copy into the chunks that the threads take. It needs no device. */

/** Part of a volume. Its size is in bytes, rows and slices. */
export interface Box {
  corner: Corner;
  size: Triple;
}

/** Rows on the host, a pitch apart, and the same rows on the device: with no gaps, or as a box. */
export interface StagingJob {
  host: bigint;
  rowBytes: number;
  pitch: number;
  device: bigint | Box;
  /** The bytes before this have been moved already. */
  start: number;
  bytes: number;
  isUpload: boolean;
}

/** The copy engine pauses between chunks, but larger ones fall out of the processor's caches. */
export const MOST_CHUNK_BYTES = 2 ** 21;
/** Kernels do not pause. Two of these fit one core's own cache, which counts where other programs share the rest. */
const MOST_KERNEL_CHUNK_BYTES = 2 ** 20;
/** The link is idle while the first chunk is filled, or the last one emptied, so chunks start or end small. */
const LEAST_CHUNK_BYTES = 2 ** 18;
/** They grow by this share of what lies before or after them, up to a size that leaves each thread several. */
const GROWTH = 1 / 16;
const FEWEST_CHUNKS = 64;
const ALIGNMENT = 2 ** 16;

/** The length of the chunk at `start`. Of a box it is whole slices, or rows of one slice. */
export function chunkBytesAt(job: StagingJob, start: number, isForKernel = false): number {
  const { device, bytes, isUpload } = job;
  const grown = LEAST_CHUNK_BYTES + GROWTH * (isUpload ? start - job.start : bytes - start);
  const most = Math.min(
    isForKernel ? MOST_KERNEL_CHUNK_BYTES : MOST_CHUNK_BYTES,
    Math.max(2 * LEAST_CHUNK_BYTES, bytes / FEWEST_CHUNKS),
  );
  const wanted = Math.min(alignUp(Math.min(grown, most), ALIGNMENT), bytes - start);
  if (typeof device === 'bigint') return wanted;
  const [rowBytes, rows] = device.size;
  const sliceBytes = rowBytes * rows;
  const restOfSlice = sliceBytes - (start % sliceBytes);
  if (restOfSlice > wanted) return Math.max(rowBytes, wanted - (wanted % rowBytes));
  return restOfSlice < sliceBytes ? restOfSlice : wanted - (wanted % sliceBytes);
}

/** The part of a box that such a chunk holds. */
export function partOf({ corner, size: [rowBytes, rows] }: Box, start: number, bytes: number): Box {
  const [firstRow, count, [x, y, z]] = [start / rowBytes, bytes / rowBytes, corner.origin];
  return {
    corner: { ...corner, origin: [x, y + (firstRow % rows), z + Math.floor(firstRow / rows)] },
    size: [rowBytes, Math.min(count, rows), Math.ceil(count / rows)],
  };
}
