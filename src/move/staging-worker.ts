import { parentPort, workerData } from 'node:worker_threads';
import { call, obtain } from '../cuda/driver.js';
import { type BoxEnd, boxCopy } from '../cuda/textures.js';
import { libc } from '../system/libc.js';
import { range } from '../system/numbers.js';
import { forEachRow } from './host-rows.js';
import type { SharedJob, StagingSetup } from './staging.js';
import { chunkBytesAt, MOST_CHUNK_BYTES, partOf } from './staging-chunks.js';

/** Moves chunks between ordinary memory and the GPU through two pinned slots: it fills one while the other travels. */

const NO_TIMING = 2;

const { context, streams } = workerData as StagingSetup;
const [NEXT, STOP] = [0, 1];
call('cuCtxSetCurrent', context);
const pinned = obtain('cuMemHostAlloc', 2 * MOST_CHUNK_BYTES, 0);
const slots = range(2).map((index) => ({
  at: pinned + BigInt(index * MOST_CHUNK_BYTES),
  event: obtain('cuEventCreate', NO_TIMING),
}));

function takeChunk(job: SharedJob): [start: number, count: number] | undefined {
  const { control } = job;
  for (;;) {
    const start = Atomics.load(control, NEXT);
    if (start >= job.bytes || Atomics.load(control, STOP)) return undefined;
    const count = chunkBytesAt(job, Number(start));
    if (Atomics.compareExchange(control, NEXT, start, start + BigInt(count)) === start) return [Number(start), count];
  }
}

function send({ device, isUpload }: SharedJob, slot: bigint, start: number, count: number, stream: bigint): void {
  const directed = <T>(onDevice: T, inSlot: T): [to: T, from: T] =>
    isUpload ? [onDevice, inSlot] : [inSlot, onDevice];
  if (typeof device === 'bigint') {
    call('cuMemcpyAsync', ...directed(device + BigInt(start), slot), count, stream);
    return;
  }
  const { corner, size } = partOf(device, start, count);
  const ends = directed<BoxEnd>(corner, { address: slot, pitch: size[0], rowsPerSlice: size[1] });
  call('cuMemcpy3DAsync_v2', boxCopy(...ends, size), stream);
}

function work(job: SharedJob): void {
  const { isUpload } = job;
  const { memmove } = libc();
  const stream = isUpload ? streams.up : streams.down;
  let arriving: (() => void) | undefined;
  for (let turn = 0; ; turn++) {
    const { at, event } = slots[turn % 2]!;
    if (isUpload && turn >= 2) call('cuEventSynchronize', event);
    const chunk = takeChunk(job);
    if (!chunk) break;
    const [start, count] = chunk;
    const copyOnHost = (): void =>
      forEachRow(job, start, count, (inRows, inSlot, length) =>
        isUpload
          ? memmove(at + BigInt(inSlot), job.host + BigInt(inRows), length)
          : memmove(job.host + BigInt(inRows), at + BigInt(inSlot), length),
      );
    if (isUpload) copyOnHost();
    send(job, at, start, count, stream);
    call('cuEventRecord', event, stream);
    if (isUpload) continue;
    arriving?.();
    arriving = () => {
      call('cuEventSynchronize', event);
      copyOnHost();
    };
  }
  arriving?.();
  if (isUpload) for (const { event } of slots) call('cuEventSynchronize', event);
}

function close(): void {
  for (const { event } of slots) call('cuEventDestroy_v2', event);
  call('cuMemFreeHost', pinned);
}

const port = parentPort!;
port.on('message', (job: SharedJob | null) => {
  try {
    if (job) work(job);
    else close();
    port.postMessage(null);
  } catch (error) {
    port.postMessage((error as Error).message);
  }
});
port.postMessage(null);
