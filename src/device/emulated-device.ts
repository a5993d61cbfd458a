import type { BoxEnd } from '../cuda/textures.js';
import type { Piece } from '../emulator/allocator.js';
import { Emulator, type Launch } from '../emulator/emulator.js';
import { Kernel } from '../emulator/kernel.js';
import { mostSharedBytesPerBlock, refusalOf } from '../gpus/launch-limits.js';
import type { Gpu } from '../gpus/models.js';
import { type Shape, type Triple, volumeOf } from '../gpus/shape.js';
import { elementBytes, type Format, type Image, PLAIN_SAMPLING, type Sampling } from '../gpus/texture.js';
import { boundOnThreads, type PtxModule } from '../ptx/syntax.js';
import { MemlaneError } from '../system/errors.js';
import type { Device, DeviceArray, DeviceEvent, DeviceKernel, DeviceModule, Stream } from './device.js';

interface EmulatedKernel extends DeviceKernel, Pick<Launch, 'kernel' | 'addressOf'> {}

const bytesOf = ({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array =>
  new Uint8Array(buffer, byteOffset, byteLength);

/** The emulator as a device. All streams share one queue, which is one of the orders that a GPU might choose. */
export class EmulatedDevice implements Device {
  readonly isEmulated = true;
  readonly emulator: Emulator;
  private readonly pieces = new Map<bigint, Piece>();
  private readonly arrays = new Map<bigint, Image>();
  private readonly times = new Map<DeviceEvent, number>();
  private queue = Promise.resolve();
  private handles = 0n;
  private isIdle = true;
  private isClosed = false;

  constructor(readonly gpu: Gpu) {
    this.emulator = new Emulator(gpu.multiprocessors);
  }

  /** As on a GPU, a failure is final: no later work runs. */
  private enqueue(work: () => unknown): void {
    this.follow(this.queue.then(async () => void (await work())));
  }

  private afterWork(release: () => void): void {
    if (this.isIdle) release();
    else this.follow(this.queue.finally(release));
  }

  private follow(work: Promise<void>): void {
    this.isIdle = false;
    const queue: Promise<void> = work.finally(() => {
      this.isIdle = this.queue === queue;
    });
    this.queue = queue;
    queue.catch(() => {});
  }

  private span(address: bigint, bytes: number): Buffer {
    const span = this.emulator.bytesAt(address, bytes);
    if (!span) throw new MemlaneError(`${bytes} bytes at 0x${address.toString(16)} are not within one allocation`);
    return span;
  }

  freeBytes(): number {
    return this.emulator.allocator.freeBytes;
  }

  allocate(bytes: number): bigint {
    const piece = this.emulator.allocator.allocate(bytes);
    this.pieces.set(piece.address, piece);
    return piece.address;
  }

  allocatePinned(bytes: number): { address: bigint; bytes: Uint8Array } {
    const address = this.allocate(bytes);
    return { address, bytes: this.span(address, bytes).fill(0) };
  }

  allocateManaged(bytes: number): { address: bigint; bytes: Uint8Array } {
    return this.allocatePinned(bytes);
  }

  free(address: bigint): void {
    const piece = this.pieces.get(address);
    if (!piece) throw new MemlaneError(`0x${address.toString(16)} is not the start of an allocation`);
    this.pieces.delete(address);
    this.afterWork(() => this.emulator.allocator.free(piece));
  }

  write(address: bigint, from: ArrayBufferView): void {
    this.span(address, from.byteLength).set(bytesOf(from));
  }

  read(address: bigint, into: ArrayBufferView): void {
    bytesOf(into).set(this.span(address, into.byteLength));
  }

  exchange(address: bigint, data: ArrayBufferView, isUpload: boolean): void {
    if (isUpload) this.write(address, data);
    else this.read(address, data);
  }

  load(module: PtxModule): DeviceModule {
    const variable = this.emulator.load(module);
    return {
      variable,
      kernel(name): EmulatedKernel {
        const entry = module.functions.get(name);
        if (!entry?.isKernel || !entry.body) throw new MemlaneError(`there is no kernel ${name} in ${module.name}`);
        return { name, kernel: Kernel.of(module, entry), addressOf: (symbol) => variable(symbol).address };
      },
    };
  }

  createArray(format: Format, extent: Triple): DeviceArray {
    const solid: Triple = [extent[0], extent[1], extent[2] || 1];
    const address = this.allocate(volumeOf(solid) * elementBytes(format));
    this.arrays.set(address, { ...format, address, extent: solid, pitch: extent[0] * elementBytes(format) });
    return { ...format, handle: address, surface: this.createTexture(address, PLAIN_SAMPLING), extent };
  }

  destroyArray({ handle, surface }: DeviceArray): void {
    this.destroyTexture(surface);
    this.arrays.delete(handle);
    this.free(handle);
  }

  createTexture(over: bigint | Image, sampling: Sampling): bigint {
    const image = typeof over === 'bigint' ? this.arrays.get(over)! : over;
    return this.emulator.addTexture({ ...image, ...sampling, isBuffer: false });
  }

  destroyTexture(texture: bigint): void {
    this.afterWork(() => this.emulator.textures.delete(texture));
  }

  createStream(): Stream {
    return ++this.handles;
  }

  createEvent(): DeviceEvent {
    return ++this.handles;
  }

  destroyEvent(event: DeviceEvent): void {
    this.times.delete(event);
  }

  copy(to: bigint, from: bigint, bytes: number): void {
    const [target, source] = [this.span(to, bytes), this.span(from, bytes)];
    this.enqueue(() => source.copy(target));
  }

  copyBox(to: BoxEnd, from: BoxEnd, [bytes, rows, slices]: Triple): void {
    const rowAt = (end: BoxEnd, y: number, z: number): Buffer => {
      if (!('array' in end)) return this.span(end.address + BigInt((z * end.rowsPerSlice + y) * end.pitch), bytes);
      const [{ address, extent, pitch }, [left, top, front]] = [this.arrays.get(end.array)!, end.origin];
      return this.span(address + BigInt(((front + z) * extent[1] + top + y) * pitch + left), bytes);
    };
    this.enqueue(() => {
      for (let z = 0; z < slices; z++) for (let y = 0; y < rows; y++) rowAt(from, y, z).copy(rowAt(to, y, z));
    });
  }

  fill(address: bigint, byte: number, bytes: number): void {
    const target = this.span(address, bytes);
    this.enqueue(() => target.fill(byte));
  }

  launch(target: DeviceKernel, shape: Shape, packed: Uint8Array): void {
    const { name, kernel, addressOf } = target as EmulatedKernel;
    const { staticSharedBytes } = kernel.lowered.program;
    const mostDynamicSharedBytes = mostSharedBytesPerBlock(this.gpu) - staticSharedBytes;
    const refusal = refusalOf(
      this.gpu,
      { staticSharedBytes, mostDynamicSharedBytes, mostThreads: boundOnThreads(kernel.entry) },
      shape,
    );
    if (refusal) throw new MemlaneError(`cannot launch ${name}: ${refusal.reason}`, refusal.fix);
    const launch = { ...shape, kernel, addressOf, arguments: Uint8Array.from(packed) };
    this.enqueue(async () => {
      const { faults, printed } = await this.emulator.launch(launch, () => this.isClosed);
      for (const { stream, text } of printed) process[stream].write(text);
      const [fault] = faults;
      if (!fault) return;
      const where = fault.site.source
        ? `${fault.site.source.file}:${fault.site.source.line}`
        : `PTX line ${fault.site.ptxLine}`;
      throw new MemlaneError(
        `${name} failed at ${where}, in thread (${fault.thread}) of block (${fault.block}): ${fault.kind} ${fault.detail ?? ''}`.trim(),
      );
    });
  }

  record(event: DeviceEvent): void {
    this.enqueue(() => this.times.set(event, performance.now() / 1e3));
  }

  waitFor(): void {}

  synchronize(): Promise<void> {
    return this.queue;
  }

  reach(): Promise<void> {
    return this.queue;
  }

  secondsBetween(start: DeviceEvent, end: DeviceEvent): number {
    if (!this.times.has(start) || !this.times.has(end)) throw new MemlaneError('an event has not been recorded yet');
    return this.times.get(end)! - this.times.get(start)!;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.queue.catch(() => {});
    await this.emulator.close();
  }
}
