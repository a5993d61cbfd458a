import { parentPort, workerData } from 'node:worker_threads';
import { call, NON_BLOCKING, obtain } from '../cuda/driver.js';
import { libc } from '../system/libc.js';
import { range } from '../system/numbers.js';
import { forEachRow } from './host-rows.js';
import type { SharedJob, StagingSetup } from './staging.js';

/** Moves chunks between ordinary memory and the GPU through two pinned slots: it fills one while the other travels. */

const { context, slotBytes } = workerData as StagingSetup;
const [NEXT, STOP] = [0, 1];
call('cuCtxSetCurrent', context);
const pinned = obtain('cuMemHostAlloc', 2 * slotBytes, 0);
// Threads queue for the driver, so each slot has a stream to wait on: an event would take one more call.
const slots = range(2).map((index) => ({
  at: pinned + BigInt(index * slotBytes),
  stream: obtain('cuStreamCreate', NON_BLOCKING),
}));

function work(job: SharedJob): void {
  const { device, bytes, isUpload, chunkBytes, control } = job;
  const { memmove } = libc();
  let arriving: (() => void) | undefined;
  for (let turn = 0; Atomics.load(control, STOP) === 0; turn++) {
    const start = job.start + Atomics.add(control, NEXT, 1) * chunkBytes;
    if (start >= bytes) break;
    const [{ at, stream }, offset, count] = [slots[turn % 2]!, BigInt(start), Math.min(chunkBytes, bytes - start)];
    const copyOnHost = (): void =>
      forEachRow(job, start, count, (inRows, inSlot, length) =>
        isUpload
          ? memmove(at + BigInt(inSlot), job.host + BigInt(inRows), length)
          : memmove(job.host + BigInt(inRows), at + BigInt(inSlot), length),
      );
    if (isUpload) {
      if (turn >= 2) call('cuStreamSynchronize', stream);
      copyOnHost();
    }
    call('cuMemcpyAsync', isUpload ? device + offset : at, isUpload ? at : device + offset, count, stream);
    if (isUpload) continue;
    arriving?.();
    arriving = () => {
      call('cuStreamSynchronize', stream);
      copyOnHost();
    };
  }
  arriving?.();
  if (isUpload) for (const { stream } of slots) call('cuStreamSynchronize', stream);
}

function close(): void {
  for (const { stream } of slots) call('cuStreamDestroy_v2', stream);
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
