import { ELEMENT_TYPES } from '../launch/elements.js';
import { MemlaneError } from '../system/errors.js';
import { type ElementName, GpuArray, type HostData } from './array.js';
import { Batcher } from './batcher.js';
import { DisposedError, ElementTypeError } from './errors.js';
import { checkSides, lossOf, mayOverlap, type Operand, transferOf } from './operands.js';
import { planCopy, planFill, reasonFor } from './plan.js';
import type { Operation, Queue } from './queue.js';
import type { Session } from './session.js';
import type { Transfer } from './transfer.js';
import type { GpuKernel, KernelArgument, LaunchShape } from './user-kernels.js';

export interface CopyOptions {
  /** Stops a copy that has not begun, or a long one to or from a typed array, which may then be partly done. */
  signal?: AbortSignal;
}

export interface CopyPlan {
  path: 'none' | 'driver' | 'shifted' | 'gather' | 'transpose' | 'staged';
  why: string;
  usesTemporary: boolean;
}

/** A moment in a stream's work. */
export interface GpuEvent {
  readonly reached: Promise<void>;
  /** On the emulator this is the emulator's time, which says nothing of a GPU's. */
  secondsSince(start: GpuEvent): Promise<number>;
}

/** In a copy with a typed array. The driver does not order that with the host's own view of pinned memory. */
const needsTemporary = ({ isContiguous, storage }: GpuArray): boolean => !isContiguous || storage.isOnHost;

const eventHandles = new WeakMap<GpuEvent, bigint>();

/** Work that takes effect in the order it is issued. Each call's promise ends when its work has. */
export class GpuStream {
  private readonly queue: Queue;
  private readonly batcher: Batcher;
  private readonly events = new FinalizationRegistry<bigint>((handle) =>
    this.session.release(() => this.session.device.destroyEvent(handle)),
  );

  /** @internal */
  constructor(protected readonly session: Session) {
    this.queue = session.newQueue();
    this.batcher = new Batcher(session, this.queue);
  }

  copy<T extends ElementName>(to: Operand<T>, from: Operand<T>, options?: CopyOptions): Promise<void> {
    const batched = options === undefined ? this.batcher.addAlike(to as GpuArray, from as GpuArray) : undefined;
    return batched ?? this.checkAndCopy(to, from, options);
  }

  private checkAndCopy(to: Operand, from: Operand, options?: CopyOptions): Promise<void> {
    try {
      this.session.requireOpen();
      checkSides(to, from, this.session);
      const batched = !options && to instanceof GpuArray && from instanceof GpuArray && this.batcher.add(to, from);
      if (batched) return batched;
      const operation =
        to instanceof GpuArray && from instanceof GpuArray
          ? this.onDevice(to, from)
          : this.withHost(to, from, options?.signal);
      return this.queue.add({
        isOnHost: operation.isOnHost,
        run() {
          options?.signal?.throwIfAborted();
          return to.length > 0 ? operation.run() : undefined;
        },
      });
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Which path `copy` takes for these two, and why. */
  plan<T extends ElementName>(to: Operand<T>, from: Operand<T>): CopyPlan {
    checkSides(to, from, this.session);
    if (to.length === 0) return { path: 'none', why: 'there is nothing to copy', usesTemporary: false };
    if (to instanceof GpuArray && from instanceof GpuArray) {
      const [step] = planCopy(transferOf(to, from, to));
      return { path: step!.path, why: reasonFor(step!), usesTemporary: mayOverlap(to, from) };
    }
    const usesTemporary = needsTemporary((to instanceof GpuArray ? to : from) as GpuArray);
    return this.session.host.isStaged(to.byteLength)
      ? {
          path: 'staged',
          why: 'ordinary host memory moves fastest through pinned slots, on several threads',
          usesTemporary,
        }
      : { path: 'driver', why: 'threads would gain nothing at this size, or on this machine', usesTemporary };
  }

  async fill(array: GpuArray, value: number | bigint): Promise<void> {
    this.session.requireOpen();
    if (!(array instanceof GpuArray)) throw new ElementTypeError('fill takes an array of the device');
    const loss = lossOf(array, this.session);
    if (loss) throw new DisposedError(`cannot fill ${array}: it ${loss}`);
    const { isFloat, bytes, write } = ELEMENT_TYPES[array.type]!;
    const wrap = array.type[0] === 'u' ? BigInt.asUintN : BigInt.asIntN;
    const isWhole = typeof value === 'bigint' || Number.isInteger(value);
    if (isFloat ? !isWhole && typeof value !== 'number' : !isWhole || wrap(8 * bytes, BigInt(value)) !== BigInt(value))
      throw new ElementTypeError(`cannot fill ${array} with ${value}: it is no ${array.type}`);
    const pattern = Buffer.alloc(16);
    for (let at = 0; at < pattern.length; at += bytes) write(pattern, at, value);
    const steps = planFill(transferOf(array, array, array));
    await this.queue.add({
      run: () => {
        for (const step of steps) this.session.kernels.run(step, this.queue.stream, pattern);
      },
    });
  }

  async launch(kernel: GpuKernel, shape: LaunchShape, ...args: KernelArgument[]): Promise<void> {
    this.session.requireOpen();
    const start = kernel.bind(this.session, shape, args);
    await this.queue.add({ run: () => start(this.queue.stream) });
  }

  record(): GpuEvent {
    this.session.requireOpen();
    const { session } = this;
    const handle = session.device.createEvent();
    const event: GpuEvent = {
      reached: this.queue.add({ run: () => session.device.record(handle, this.queue.stream) }),
      async secondsSince(start) {
        if (!eventHandles.has(start)) throw new MemlaneError('secondsSince takes an event from record()');
        await Promise.all([start.reached, event.reached]);
        session.requireOpen();
        return session.device.secondsBetween(eventHandles.get(start)!, eventHandles.get(event)!);
      },
    };
    // Whoever waits for it hears of a failure; the work that failed has its own promise.
    event.reached.catch(() => {});
    eventHandles.set(event, handle);
    this.events.register(event, handle);
    return event;
  }

  /** Holds back later work until another stream has reached an event. */
  async waitFor({ reached }: GpuEvent): Promise<void> {
    this.session.requireOpen();
    await this.queue.add({ run: () => reached });
  }

  private run(transfer: Transfer): void {
    for (const step of planCopy(transfer)) this.session.kernels.run(step, this.queue.stream);
  }

  private onDevice(to: GpuArray, from: GpuArray): Operation {
    if (!mayOverlap(to, from)) return { run: () => this.run(transferOf(to, from, to)) };
    const run = (): Promise<void> =>
      this.withTemporary(to, `${from} to ${to}, which overlap`, (temporary) => {
        this.run(transferOf(temporary, from, to));
        this.run(transferOf(to, temporary, to));
      });
    return { run };
  }

  private withHost(to: Operand, from: Operand, signal?: AbortSignal): Operation {
    const { host, device } = this.session;
    const isUpload = to instanceof GpuArray;
    const [array, data] = (isUpload ? [to, from] : [from, to]) as [GpuArray, HostData];
    const throughTemporary = async (temporary: number): Promise<void> => {
      if (!isUpload) this.run(transferOf(temporary, array, array));
      await device.synchronize(this.queue.stream);
      requireAttached();
      await host.move(data, temporary, isUpload, signal);
      if (isUpload) this.run(transferOf(array, temporary, array));
    };
    const requireAttached = (): void => {
      if (data.length !== array.length)
        throw new DisposedError(`a buffer was detached before its copy with ${array} began`);
    };
    const run = (): unknown => {
      requireAttached();
      if (!needsTemporary(array)) return host.move(data, array.address, isUpload, signal);
      return this.withTemporary(array, `between ${array} and a typed array`, throughTemporary);
    };
    return { isOnHost: true, run };
  }

  private async withTemporary(like: GpuArray, what: string, use: (address: number) => unknown): Promise<void> {
    const { device } = this.session;
    const address = this.session.allocate(like.byteLength, () => `the temporary that it takes to copy ${what}`);
    try {
      await use(address);
    } finally {
      await device.synchronize(this.queue.stream);
      device.free(BigInt(address));
    }
  }
}
