import type { Form, GpuArray } from './array.js';
import { Batch } from './batch.js';
import type { Operation, Queue } from './queue.js';
import type { Storage } from './resource.js';
import type { Session } from './session.js';

const LARGEST_BATCHED_BYTES = 2 ** 16;
/** Fewer than this start sooner one by one than their list is sent. */
const FEWEST_BATCHED = 6;

/** A batch that has not begun, with the form and the allocations of its latest copy. */
interface OpenBatch {
  batch: Batch;
  operation: Operation;
  done: Promise<void>;
  form: Form;
  bytes: number;
  target: Storage;
  source: Storage;
}

/** Collects the small copies that follow each other in a stream, and runs them in as few launches as their order allows. */
export class Batcher {
  /** Fresh memory for a long list costs more than filling it. */
  private spareList?: Float64Array;
  private open?: OpenBatch;
  /** Where the lists of batches go. It only grows. */
  private list = { address: 0, bytes: 0 };

  constructor(
    private readonly session: Session,
    private readonly queue: Queue,
  ) {}

  /**
   * Adds a copy that is like the one before, and so needs no checks; they would cost more than its share of the GPU's
   * time. Disposing and closing both queue work, which ends the batch.
   */
  addAlike(to: GpuArray, from: GpuArray): Promise<void> | undefined {
    const { open } = this;
    if (
      open === undefined ||
      to.form !== open.form ||
      from.form !== open.form ||
      to.storage !== open.target ||
      from.storage !== open.source ||
      this.queue.last !== open.operation ||
      Math.abs(to.address - from.address) < open.bytes
    )
      return undefined;
    open.batch.add(to.address, from.address, open.bytes);
    return open.done;
  }

  /** For two sides that have been checked. Nothing, where they are not for a batch. */
  add(to: GpuArray, from: GpuArray): Promise<void> | undefined {
    const bytes = to.byteLength;
    const isSmall = bytes > 0 && bytes <= LARGEST_BATCHED_BYTES;
    if (!isSmall || !to.isContiguous || !from.isContiguous || Math.abs(to.address - from.address) < bytes)
      return undefined;
    const { batch, operation, done } =
      this.open && this.queue.last === this.open.operation ? this.open : this.newBatch();
    this.open = { batch, operation, done, form: to.form, bytes, target: to.storage, source: from.storage };
    batch.targets.add(to.storage);
    batch.sources.add(from.storage);
    batch.add(to.address, from.address, bytes);
    return done;
  }

  private newBatch(): Pick<OpenBatch, 'batch' | 'operation' | 'done'> {
    const batch = new Batch(this.spareList);
    this.spareList = undefined;
    const operation = { run: () => this.runBatch(batch) };
    return { batch, operation, done: this.queue.add(operation) };
  }

  private runBatch(batch: Batch): Promise<void> | undefined {
    if (batch.count >= FEWEST_BATCHED) return this.runList(batch);
    this.runEach(batch, 0, batch.count);
    this.spareList = batch.list;
    return undefined;
  }

  private runEach({ list }: Batch, first: number, end: number): void {
    for (let at = 3 * first; at < 3 * end; at += 3)
      this.session.device.copy(BigInt(list[at]!), BigInt(list[at + 1]!), list[at + 2]!, this.queue.stream);
  }

  private async runList(batch: Batch): Promise<void> {
    const { session, queue } = this;
    const list = batch.list.subarray(0, 3 * batch.count);
    // The batch before may still be reading its list.
    await session.device.synchronize(queue.stream);
    if (list.byteLength > this.list.bytes) {
      const address = session.allocate(batch.list.byteLength, () => `a list of ${batch.count} copies`);
      if (this.list.bytes > 0) session.device.free(BigInt(this.list.address));
      this.list = { address, bytes: batch.list.byteLength };
    }
    session.device.write(BigInt(this.list.address), list);
    for (const [first, end] of batch.independentRuns()) {
      if (end - first === 1) this.runEach(batch, first, end);
      else session.kernels.runBatch(this.list.address + 24 * first, end - first, queue.stream);
    }
    this.spareList = batch.list;
  }
}
