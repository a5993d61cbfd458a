import { requireNvcc } from '../cuda/toolkit.js';
import { DriverDevice } from '../device/driver-device.js';
import { EmulatedDevice } from '../device/emulated-device.js';
import { gpuNamed } from '../gpus/models.js';
import { parsePtx } from '../ptx/parse.js';
import { MemlaneError } from '../system/errors.js';
import { runTool } from '../system/programs.js';
import { bytesOf, type ElementName, GpuArray, HOST_TYPES, HostArray, type HostData } from './array.js';
import type { Storage } from './resource.js';
import { Session } from './session.js';
import { GpuStream } from './stream.js';
import { GpuModule } from './user-kernels.js';

export interface DeviceOptions {
  /** Run on the CPU, with no GPU or driver. */
  emulate?: boolean;
}

/** Throws, saying why, where there is no GPU. */
export async function openDevice({ emulate = false }: DeviceOptions = {}): Promise<Gpu> {
  return new Gpu(new Session(emulate ? new EmulatedDevice(gpuNamed('h100')) : new DriverDevice()));
}

/** An open device, which is also its own first stream. */
export class Gpu extends GpuStream implements AsyncDisposable {
  get name(): string {
    return this.session.device.gpu.name;
  }

  get isEmulated(): boolean {
    return this.session.device.isEmulated;
  }

  get freeBytes(): number {
    this.session.requireOpen();
    return this.session.device.freeBytes();
  }

  private storageOf(address: number, isOnHost: boolean): Storage {
    const { session } = this;
    const release = (): void => session.release(() => session.device.free(BigInt(address)));
    return { owner: session, isDisposed: false, isOnHost, release };
  }

  /** A row-major array in the GPU's memory, with no values yet. */
  array<T extends ElementName>(type: T, shape: readonly number[]): GpuArray<T> {
    this.session.requireOpen();
    const address = this.session.allocate(bytesOf(type, shape), () => `${type}[${shape.join(', ')}]`);
    return new GpuArray(this.storageOf(address, false), address, type, shape);
  }

  /** A row-major array in pinned host memory, which copies and kernels reach across the link. */
  hostArray<T extends ElementName>(type: T, shape: readonly number[]): HostArray<T> {
    this.session.requireOpen();
    const byteLength = bytesOf(type, shape);
    const { address, bytes } = this.session.allocatePinned(byteLength, `${type}[${shape.join(', ')}]`);
    const View = HOST_TYPES[type] as new (buffer: ArrayBufferLike, offset: number, length: number) => unknown;
    const data = new View(
      bytes.buffer,
      bytes.byteOffset,
      byteLength / HOST_TYPES[type].BYTES_PER_ELEMENT,
    ) as HostData<T>;
    return new HostArray(this.storageOf(Number(address), true), Number(address), type, shape, data);
  }

  /** A further stream, whose work is not ordered with any other's. It lasts until the device closes. */
  stream(): GpuStream {
    return new GpuStream(this.session);
  }

  load(ptx: string): GpuModule {
    this.session.requireOpen();
    return new GpuModule(this.session, parsePtx(ptx));
  }

  /** Compiles CUDA C++ with nvcc. */
  async compile(source: string, flags: readonly string[] = []): Promise<GpuModule> {
    const target = `-arch=compute_${this.session.device.gpu.capability}`;
    const args = ['-ptx', '-lineinfo', target, ...flags, '-x', 'cu', '-', '-o', '-'];
    const { ok, stdout, stderr } = await runTool(requireNvcc('to compile a kernel'), args, { input: source });
    if (!ok) throw new MemlaneError(`nvcc could not compile the kernel:\n${stderr.trim()}`);
    return this.load(stdout);
  }

  /** Waits for the work that has been issued, and frees everything. */
  close(): Promise<void> {
    return this.session.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
