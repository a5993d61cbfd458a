import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import type { DriverDevice } from '../device/driver-device.js';
import { MemlaneError } from '../system/errors.js';
import { range } from '../system/numbers.js';
import { allEnded } from '../system/promises.js';
import type { StagingJob } from './staging-chunks.js';

export interface StagingSetup {
  context: bigint;
  /** All threads share one for each direction. The link pauses whenever it turns to another stream. */
  streams: { up: bigint; down: bigint };
}

export interface SharedJob extends StagingJob {
  /** Where the next chunk starts, and whether to stop. */
  control: BigInt64Array;
}

const FEWEST_THREADS = 4;
const MOST_THREADS = 14;
/** Waking a thread costs about as much as it then gains on less than this. */
const BYTES_PER_THREAD = 6 * 2 ** 20;

/** Threads that copy ordinary host memory together. The driver does it on one core, at a fraction of the link's rate. */
export class Staging {
  isReady = false;
  readonly started: Promise<Worker[]>;
  private readonly workers: Worker[];
  /** For each busy thread, when it has done all that it was asked. */
  private readonly turns = new Map<Worker, Promise<unknown>>();

  static get threads(): number {
    return process.platform === 'linux' && process.arch === 'x64'
      ? Math.min(MOST_THREADS, availableParallelism() - 1)
      : 0;
  }

  constructor(device: DriverDevice) {
    const streams = { up: device.createSideStream(), down: device.createSideStream() };
    const workerData: StagingSetup = { context: device.context, streams };
    const script = new URL('./staging-worker.js', import.meta.url);
    this.workers = range(Staging.threads).map(() => new Worker(script, { workerData, execArgv: [] }));
    // Where a thread cannot start, as with too little pinned memory, the driver goes on doing the copies.
    this.started = Promise.allSettled(this.workers.map((worker) => answerOf(worker))).then((outcomes) => {
      const running = this.workers.filter((_, index) => outcomes[index]!.status === 'fulfilled');
      this.isReady = running.length === this.workers.length;
      return running;
    });
  }

  /** Ends only when no thread touches the host memory any more. With `isTwoWay` it leaves half the threads free. */
  async move(job: StagingJob, signal?: AbortSignal, isTwoWay = false): Promise<void> {
    signal?.throwIfAborted();
    const most = Math.floor(this.workers.length / (isTwoWay ? 2 : 1));
    const idle = this.workers.filter((worker) => !this.turns.has(worker));
    const wanted = Math.min(most, Math.max(FEWEST_THREADS, Math.ceil(job.bytes / BYTES_PER_THREAD)));
    const threads = (2 * idle.length >= wanted ? idle : this.workers).slice(0, wanted);
    const control = new BigInt64Array(new SharedArrayBuffer(16));
    control[0] = BigInt(job.start);
    const stop = (): void => void Atomics.store(control, 1, 1n);
    signal?.addEventListener('abort', stop);
    const turns = threads.map((worker) => this.inTurn(worker, { ...job, control }));
    await allEnded(turns).finally(() => signal?.removeEventListener('abort', stop));
    signal?.throwIfAborted();
  }

  private async inTurn(worker: Worker, job: SharedJob): Promise<void> {
    const asking = (): Promise<void> => ask(worker, job);
    const turn = this.turns.get(worker)?.then(asking, asking) ?? asking();
    this.turns.set(worker, turn);
    await turn.finally(() => this.turns.get(worker) === turn && this.turns.delete(worker));
  }

  async close(): Promise<void> {
    await Promise.allSettled((await this.started).map((worker) => ask(worker, null)));
    await Promise.all(this.workers.map((worker) => worker.terminate()));
  }
}

/** A thread keeps Node alive only while it is waited for. */
async function answerOf(worker: Worker): Promise<void> {
  worker.ref();
  const [failure] = await once(worker, 'message').finally(() => worker.unref());
  if (failure) throw new MemlaneError(failure);
}

function ask(worker: Worker, job: SharedJob | null): Promise<void> {
  worker.postMessage(job);
  return answerOf(worker);
}
