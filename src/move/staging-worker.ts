import { parentPort, workerData } from 'node:worker_threads';
import { call, obtain } from '../cuda/driver.js';
import { libc } from '../system/libc.js';
import { range } from '../system/numbers.js';
import { forEachRow } from './host-rows.js';
import type { SharedJob, StagingSetup } from './staging.js';

/** Moves chunks between ordinary memory and the GPU through two pinned slots: it fills one while the other travels. */

const NO_TIMING = 2;

const { context, slotBytes, streams } = workerData as StagingSetup;
const [NEXT, STOP] = [0, 1];
call('cuCtxSetCurrent', context);
const pinned = obtain('cuMemHostAlloc', 2 * slotBytes, 0);
const slots = range(2).map((index) => ({
  at: pinned + BigInt(index * slotBytes),
  event: obtain('cuEventCreate', NO_TIMING),
}));

function work(job: SharedJob): void {
  const { device, bytes, isUpload, chunkBytes, control } = job;
  const { memmove } = libc();
  const stream = isUpload ? streams.up : streams.down;
  let arriving: (() => void) | undefined;
  for (let turn = 0; Atomics.load(control, STOP) === 0; turn++) {
    const start = job.start + Atomics.add(control, NEXT, 1) * chunkBytes;
    if (start >= bytes) break;
    const [{ at, event }, offset, count] = [slots[turn % 2]!, BigInt(start), Math.min(chunkBytes, bytes - start)];
    const copyOnHost = (): void =>
      forEachRow(job, start, count, (inRows, inSlot, length) =>
        isUpload
          ? memmove(at + BigInt(inSlot), job.host + BigInt(inRows), length)
          : memmove(job.host + BigInt(inRows), at + BigInt(inSlot), length),
      );
    if (isUpload) {
      if (turn >= 2) call('cuEventSynchronize', event);
      copyOnHost();
    }
    call('cuMemcpyAsync', isUpload ? device + offset : at, isUpload ? at : device + offset, count, stream);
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
