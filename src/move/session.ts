import { DriverError } from '../cuda/driver.js';
import type { Device } from '../device/device.js';
import { EmulatorFullError } from '../emulator/allocator.js';
import { formatBytes } from '../system/format.js';
import { alignUp } from '../system/numbers.js';
import { DisposedError, OutOfMemoryError } from './errors.js';
import { HostCopies } from './host-copies.js';
import { CopyKernels } from './kernels.js';
import { Queue } from './queue.js';

const OUT_OF_MEMORY = 2;
/** Kernels read the whole aligned word that holds an array's last byte. */
const WORD_BYTES = 4;

/** What the streams of one open device share. */
export class Session {
  readonly kernels: CopyKernels;
  readonly host: HostCopies;
  private readonly queues: Queue[] = [];
  private closing?: Promise<void>;

  constructor(readonly device: Device) {
    this.kernels = new CopyKernels(device);
    this.host = new HostCopies(device);
  }

  requireOpen(): void {
    if (this.closing) throw new DisposedError('the device has been closed', 'open it again with openDevice');
  }

  newQueue(): Queue {
    this.requireOpen();
    const queue = new Queue(this.device, this.queues.length === 0 ? 0n : this.device.createStream());
    this.queues.push(queue);
    return queue;
  }

  /** `purpose` completes "there is no room for". */
  allocate(bytes: number, purpose: () => string): number {
    return Number(
      this.unlessFull(
        () => this.device.allocate(alignUp(bytes, WORD_BYTES)),
        () => `${purpose()}: it needs ${formatBytes(bytes)}, and ${formatBytes(this.device.freeBytes())} are free`,
      ),
    );
  }

  allocatePinned(bytes: number, what: string): ReturnType<Device['allocatePinned']> {
    return this.unlessFull(
      () => this.device.allocatePinned(alignUp(bytes, WORD_BYTES)),
      () => `${what} in pinned host memory: it needs ${formatBytes(bytes)}`,
    );
  }

  private unlessFull<T>(allocate: () => T, describe: () => string): T {
    try {
      return allocate();
    } catch (error) {
      const isFull =
        error instanceof RangeError ||
        error instanceof EmulatorFullError ||
        (error instanceof DriverError && error.code === OUT_OF_MEMORY);
      throw isFull
        ? new OutOfMemoryError(
            `there is no room for ${describe()}`,
            'dispose of arrays that are done with, or work in parts',
          )
        : error;
    }
  }

  /** Frees something once no stream can still be using it. What is left at the close goes with the device. */
  release(free: () => void): void {
    if (this.closing) return;
    if (this.queues.every(({ isIdle }) => isIdle)) free();
    // A failure here can only repeat one that the work before it has reported.
    else
      void this.settled()
        .then(free)
        .catch(() => {});
  }

  private async settled(): Promise<void> {
    await Promise.all(this.queues.map((queue) => queue.settled()));
  }

  close(): Promise<void> {
    this.closing ??= this.settled()
      .then(() => this.host.close())
      .then(() => this.device.close());
    return this.closing;
  }
}
