import { SECTOR_BYTES } from '../gpus/requests.js';
import type { Axis, Transfer } from './transfer.js';

/** Chooses the box that one block of kernels/transpose.cuh moves. */

export type Stride = 'toStride' | 'fromStride';

/** An axis, with how much of it a tile takes. */
export interface TileAxis extends Axis {
  size: number;
}

export const TUNING = { wide: 16384, narrow: 24576, read: 48, write: 96, aligned: 16, block: 1500, same: 0 };
const MOST_RUNS = 512;

export const inOrderOf = <T extends Axis>(axes: T[], stride: Stride): T[] => axes.toSorted((a, b) => a[stride] - b[stride]);

export const volumeOf = (axes: TileAxis[]): number => axes.reduce((count, { size }) => count * size, 1);

/** The axes along which a tile lies together on one side, given in that side's order. */
export function spanOf<T extends TileAxis>(order: T[], stride: Stride): T[] {
  const end = order.findIndex((axis, at) => {
    const before = order[at - 1];
    return before && (before.size < before.extent || axis.size === 1 || axis[stride] !== before.extent * before[stride]);
  });
  return end < 0 ? order : order.slice(0, end);
}

/** Ever larger boxes that take a side's axes in its order: all of the first few, and an even share of the next. */
function boxesAlong(axes: Axis[], stride: Stride, mostElements: number): number[][] {
  const [boxes, sizes] = [[] as number[][], axes.map(() => 1)];
  let inner = 1;
  for (const axis of inOrderOf(axes, stride)) {
    const at = axes.indexOf(axis);
    for (let room = 2; sizes[at]! < axis.extent; room += 2 ** Math.floor(Math.log2(room) - 1)) {
      const size = Math.ceil(axis.extent / Math.ceil(axis.extent / room));
      if (inner * size > mostElements) return boxes;
      if (size > sizes[at]!) boxes.push(sizes.with(at, size));
      sizes[at] = size;
    }
    inner *= axis.extent;
  }
  return boxes;
}

/** The box that loses least at the ends of its runs, to the start of its block, and where the last tiles overlap. */
export function tileShapeOf({ to, from, elementBytes, axes }: Transfer): TileAxis[] | undefined {
  const most = (elementBytes < 4 ? TUNING.narrow : TUNING.wide) / elementBytes;
  const tile = axes.map((axis) => ({ ...axis, size: 1 }));
  const [readOrder, writeOrder] = [inOrderOf(tile, 'fromStride'), inOrderOf(tile, 'toStride')];
  const lossAtEnds = (order: TileAxis[], stride: Stride, start: number, split: number): number => {
    const span = spanOf(order, stride);
    const length = volumeOf(span);
    if (volumeOf(tile) > MOST_RUNS * length) return Infinity;
    const figures = [start, length * elementBytes, ...order.slice(span.length).map((axis) => axis[stride])];
    return (figures.every((bytes) => bytes % SECTOR_BYTES === 0) ? TUNING.aligned : split) / (length * elementBytes);
  };
  let best: { cost: number; shape?: TileAxis[] } = { cost: Infinity };
  const written = boxesAlong(axes, 'toStride', most);
  for (const read of boxesAlong(axes, 'fromStride', most)) {
    for (const write of written) {
      for (const [at, axis] of tile.entries()) axis.size = Math.max(read[at]!, write[at]!);
      if (volumeOf(tile) > most) break;
      const overlap = tile.reduce((share, { extent, size }) => (share * size * Math.ceil(extent / size)) / extent, 1);
      const ends = lossAtEnds(readOrder, 'fromStride', from, TUNING.read) + lossAtEnds(writeOrder, 'toStride', to, TUNING.write);
      const cost = overlap * (1 + ends + TUNING.block / (volumeOf(tile) * elementBytes));
      if (cost < best.cost) best = { cost, shape: tile.map((axis) => ({ ...axis })) };
    }
  }
  return best.shape;
}
