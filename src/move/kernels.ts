import { readFileSync } from 'node:fs';
import type { Device, DeviceKernel, DeviceModule, Stream } from '../device/device.js';
import { parsePtx } from '../ptx/parse.js';
import { remember } from '../system/collections.js';
import { alignUp } from '../system/numbers.js';
import { packageFile } from '../system/package-files.js';
import type { Step } from './plan.js';
import { MOST_RUN_AXES, type Side } from './plan-tiles.js';
import { type Axis, countOf, type SteppedAxis, THREADS } from './transfer.js';

const ONE_AXIS: SteppedAxis[] = [{ extent: 1, toStride: 0, fromStride: 0, step: 1, last: 0 }];
const MOST_AXES = 8;
const AXIS_BYTES = 32;

/** Lays out a kernel's arguments as the structs in kernels/ declare them. */
class Arguments {
  private readonly buffer = Buffer.allocUnsafe(1280).fill(0);
  private end = 0;

  bytes(bytes: Uint8Array): this {
    this.buffer.set(bytes, this.end);
    this.end += bytes.length;
    return this;
  }

  u32(value: number): this {
    this.end = this.buffer.writeUInt32LE(value, this.end);
    return this;
  }

  u64(value: number): this {
    this.end = alignUp(this.end, 8);
    return this.u32(value % 2 ** 32).u32(Math.floor(value / 2 ** 32));
  }

  divisor(value: number): this {
    const shift = 32 - Math.clz32(value - 1);
    return this.u32(value)
      .u32(Number((BigInt(2 ** shift - value) << 32n) / BigInt(value)) + 1)
      .u32(shift);
  }

  private axis({ extent, toStride, fromStride }: Axis): this {
    return this.divisor(extent).u64(toStride).u64(fromStride);
  }

  axes(given: Axis[], most = MOST_AXES): this {
    const axes = given.length > 0 ? given : ONE_AXIS;
    this.u64(axes.length);
    for (const axis of axes) this.axis(axis);
    this.end += AXIS_BYTES * (most - axes.length);
    return this;
  }

  steppedAxes(given: SteppedAxis[]): this {
    const axes = given.length > 0 ? given : ONE_AXIS;
    this.u64(axes.length);
    for (const axis of axes) this.axis(axis).u32(axis.step).u32(axis.last);
    this.end += (AXIS_BYTES + 8) * (MOST_AXES - axes.length);
    return this;
  }

  side({ starts, length, step, threadsPerRun }: Side): this {
    this.u32(countOf(starts)).u32(length).divisor(threadsPerRun);
    return this.u32(Math.floor(THREADS / threadsPerRun))
      .u64(step)
      .steppedAxes(starts);
  }

  done(alignment = 8): Uint8Array {
    return this.buffer.subarray(0, alignUp(this.end, alignment));
  }
}

const NO_PATTERN = new Uint8Array(16);

/** Runs the steps of a plan, with the kernels of kernels/, each loaded at its first use. */
export class CopyKernels {
  private readonly modules = new Map<string, DeviceModule>();
  private readonly kernels = new Map<string, DeviceKernel>();

  constructor(private readonly device: Device) {}

  private launch(file: string, suffix: string, blocks: number, packed: Uint8Array, stream: Stream, dynamicSharedBytes = 0): void {
    const kernel = remember(this.kernels, file + suffix, () =>
      remember(this.modules, file, () =>
        this.device.load(parsePtx(readFileSync(packageFile(`kernels/${file}.ptx`), 'utf8'))),
      ).kernel(`memlane_${file}${suffix}`),
    );
    this.device.launch(kernel, { grid: [blocks, 1, 1], block: [THREADS, 1, 1], dynamicSharedBytes }, packed, stream);
  }

  /** With a pattern of 16 bytes, the step fills. */
  run(step: Step, stream: Stream, pattern?: Uint8Array): void {
    if (step.path === 'driver') {
      this.device.copy(BigInt(step.to), BigInt(step.from), step.bytes, stream);
      return;
    }
    const args = new Arguments().u64(step.to).u64(pattern ? 0 : step.from);
    if (step.path === 'gather') {
      const words = countOf(step.axes);
      const perBlock = THREADS * Math.min(8, 32 / step.wordBytes);
      args
        .bytes(pattern ?? NO_PATTERN)
        .u32(words)
        .axes(step.axes);
      this.launch('gather', `_${step.wordBytes}`, Math.ceil(words / perBlock), args.done(16), stream);
    } else if (step.path === 'transpose') {
      const { read, write, along, tiles, isPacked, hasEdges, spread, sharedBytes } = step.tiling;
      args.side(read).side(write).axes(along, MOST_RUN_AXES).steppedAxes(tiles).u32(Number(hasEdges)).u32(spread);
      const suffix = `_${step.wordBytes}${isPacked ? '_packed' : ''}`;
      this.launch('transpose', suffix, countOf(tiles), args.done(), stream, sharedBytes);
    } else this.launch('shifted', '', Math.floor(step.bytes / (16 * THREADS)) + 1, args.u64(step.bytes).done(), stream);
  }

  runBatch(list: number, count: number, stream: Stream): void {
    this.launch('batch', '', count, new Arguments().u64(list).done(), stream);
  }
}
