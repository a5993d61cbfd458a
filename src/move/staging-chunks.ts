import type { Triple } from '../gpus/shape.js';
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

/** The link pauses between chunks, but larger ones fall out of the processor's cache. */
export const MOST_CHUNK_BYTES = 2 ** 21;
/** The link is idle while the first chunk is filled, or the last one emptied, so chunks start or end small. */
const LEAST_CHUNK_BYTES = 2 ** 19;
/** A chunk may be longer by what one thread copies while the link moves those before it. */
const LINK_OVER_THREAD = 8;
const ALIGNMENT = 2 ** 16;

/** The length of the chunk at `start`. Of a box it is whole slices, or rows of one slice. */
export function chunkBytesAt(job: StagingJob, start: number): number {
  const { device, bytes, isUpload } = job;
  const growth = Math.floor((isUpload ? start - job.start : bytes - start) / LINK_OVER_THREAD / ALIGNMENT) * ALIGNMENT;
  const wanted = Math.min(MOST_CHUNK_BYTES, LEAST_CHUNK_BYTES + growth, bytes - start);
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
