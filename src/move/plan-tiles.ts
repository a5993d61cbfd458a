import { DEFAULT_SHARED_BYTES_PER_BLOCK } from '../gpus/architectures.js';
import { LINE_BYTES, SECTOR_BYTES, wavefrontsOf } from '../gpus/requests.js';
import { maxBy, memoized } from '../system/collections.js';
import { alignUp, range } from '../system/numbers.js';
import { inOrderOf, type Stride, spanOf, type TileAxis, tileShapeOf, volumeOf } from './tile-shape.js';
import { type Axis, countOf, type SteppedAxis, THREADS, type Transfer } from './transfer.js';

/** The arguments of kernels/transpose.cuh for one copy. The names are that header's. */

export interface Side {
  starts: SteppedAxis[];
  length: number;
  step: number;
  threadsPerRun: number;
}

export interface Tiling {
  sizes: number[];
  read: Side;
  write: Side;
  along: Axis[];
  tiles: SteppedAxis[];
  isPacked: boolean;
  hasEdges: boolean;
  spread: number;
  sharedBytes: number;
}

/** With its stride in shared memory. */
interface PlacedAxis extends TileAxis {
  slotStride: number;
}

export const MOST_RUN_AXES = 4;
const WORD_BYTES = 4;
const TILE_BYTES = 16384;
const RUN_BYTES = 16;
/** A tile smaller than this leaves most of its block idle. */
const FEWEST_TILE_WORDS = 256;

/** The search takes longer than a small copy. */
const search = memoized(
  (transfer: Transfer): Tiling | undefined => {
    const within = (bytes: number): Tiling | undefined => {
      const shape = tileShapeOf(transfer, bytes);
      return shape && volumeOf(shape) >= FEWEST_TILE_WORDS ? tilingFor(transfer, shape) : undefined;
    };
    // Very short runs need long tables, which leave no room for a whole tile.
    return within(TILE_BYTES) ?? within(TILE_BYTES / 2);
  },
  ({ to, from, elementBytes, axes }) =>
    `${[to % LINE_BYTES, from % LINE_BYTES, elementBytes, axes.map(Object.values)]}`,
);

/** Nothing, where a tile would not help. */
export const tilingOf = (transfer: Transfer): Tiling | undefined =>
  gainsFromTiles(transfer) ? search(transfer) : undefined;

/** Rows that keep their order go straight across, unless their words are narrow or they would split many sectors. */
function gainsFromTiles({ elementBytes, axes }: Transfer): boolean {
  const [row, next] = axes;
  if (!row || !next) return false;
  if (axes.some(({ fromStride }) => fromStride < row.fromStride)) return true;
  if (row.toStride !== elementBytes || row.fromStride !== elementBytes) return false;
  const rowBytes = row.extent * elementBytes;
  const isShort = rowBytes < LINE_BYTES && rowBytes % (2 * SECTOR_BYTES) !== 0;
  return elementBytes < WORD_BYTES || (isShort && axes.some(({ fromStride }) => fromStride === rowBytes));
}

const stepped = (axis: Axis, step: number): SteppedAxis => ({
  ...axis,
  extent: Math.ceil(axis.extent / step),
  step,
  last: axis.extent - step,
});

function tilingFor(transfer: Transfer, shape: TileAxis[]): Tiling | undefined {
  const { elementBytes } = transfer;
  const axes: PlacedAxis[] = shape.filter(({ size }) => size > 1).map((axis) => ({ ...axis, slotStride: 0 }));
  const readLine = readLineOf(axes, elementBytes);
  const writeLine = spanOf(axes, 'toStride').filter(
    (_, at) => at < MOST_RUN_AXES && volumeOf(axes.slice(0, at)) <= THREADS / 2,
  );
  const canPack = (line: PlacedAxis[], stride: Stride): boolean =>
    line[0]![stride] === elementBytes && volumeOf(line) * elementBytes >= 2 * WORD_BYTES;
  const isPacked = elementBytes < WORD_BYTES && canPack(readLine, 'fromStride') && canPack(writeLine, 'toStride');
  const pack = isPacked ? WORD_BYTES / elementBytes : 1;
  const isRagged = (start: number, stride: Stride, line: PlacedAxis[]): boolean =>
    isPacked &&
    [
      start,
      volumeOf(line) * elementBytes,
      line.at(-1)!.extent * line.at(-1)![stride],
      ...inOrderOf(shape, stride)
        .slice(line.length)
        .map((axis) => axis[stride]),
    ].some((bytes) => bytes % WORD_BYTES !== 0);
  const [isReadRagged, hasEdges] = [
    isRagged(transfer.from, 'fromStride', readLine),
    isRagged(transfer.to, 'toStride', writeLine),
  ];

  const runsAround = (line: PlacedAxis[]): number => volumeOf(axes) / volumeOf(line);
  const readCut = cutOf(volumeOf(readLine), 1, runsAround(readLine), (length) =>
    isReadRagged ? Math.ceil((length - 1) / pack) + 1 : length / pack,
  );
  const writeUnit = volumeOf(writeLine.slice(0, -1));
  const writeCut = cutOf(writeLine.at(-1)!.size, writeUnit, runsAround(writeLine), (length) =>
    hasEdges ? Math.floor(length / pack) : length / pack,
  );
  if (!readCut || !writeCut) return undefined;

  const place = (padding: number): number =>
    placeInTile(axes, readLine, elementBytes, isPacked, padding + (isReadRagged ? WORD_BYTES - 1 : 0));
  const writeOrder = [...writeLine, ...axes.filter((axis) => !writeLine.includes(axis))];
  const paddingUnit = Math.max(WORD_BYTES, elementBytes);
  const choices = range(Math.min(32, 2 + Math.floor((volumeOf(readLine) * elementBytes) / paddingUnit / 5))).flatMap(
    (words) => range(isPacked ? 2 : 1).map((spread) => ({ padding: words * paddingUnit, spread })),
  );
  const { padding, spread } = maxBy(choices, (choice) => {
    place(choice.padding);
    const slots = range(32).map((lane) => {
      const [run, word] = [Math.floor(lane / writeCut.threadsPerRun), lane % writeCut.threadsPerRun];
      return slotOf(
        writeOrder,
        run * volumeOf(writeLine) + word * pack + choice.spread * Math.floor((lane * pack) / 32),
      );
    });
    return -wavefrontsOf(slots, elementBytes, true).actual;
  })!;
  const tileBytes = place(padding);

  const reading = ({ size, slotStride, fromStride }: PlacedAxis): Axis => ({
    extent: size,
    toStride: slotStride,
    fromStride,
  });
  const writing = ({ size, slotStride, toStride }: PlacedAxis): Axis => ({
    extent: size,
    toStride,
    fromStride: slotStride,
  });
  const startsOf = (cut: SteppedAxis, others: Axis[]): SteppedAxis[] =>
    [cut, ...others.map((axis) => stepped(axis, 1))].filter(({ extent }) => extent > 1);
  const read = {
    ...readCut,
    step: readLine[0]!.fromStride,
    starts: startsOf(
      stepped({ ...reading(readLine[0]!), extent: volumeOf(readLine) }, readCut.length),
      inOrderOf(axes, 'fromStride').slice(readLine.length).map(reading),
    ),
  };
  const write = {
    ...writeCut,
    step: writeLine[0]!.toStride,
    starts: startsOf(
      stepped(writing(writeLine.at(-1)!), writeCut.length / writeUnit),
      axes.slice(writeLine.length).map(writing),
    ),
  };
  const sharedBytes = RUN_BYTES * (countOf(read.starts) + countOf(write.starts)) + tileBytes + 2 * WORD_BYTES;
  if (sharedBytes > DEFAULT_SHARED_BYTES_PER_BLOCK) return undefined;
  const sizes = axes.map(({ size }) => size).reverse();
  return {
    sizes,
    read,
    write,
    along: writeLine.map(writing),
    tiles: tilesOf(shape),
    isPacked,
    hasEdges,
    spread,
    sharedBytes,
  };
}

/** A line has no padding, so it stops where the destination's fastest axis would keep to a few banks. */
function readLineOf(axes: PlacedAxis[], elementBytes: number): PlacedAxis[] {
  const span = spanOf(inOrderOf(axes, 'fromStride'), 'fromStride');
  const before = span.slice(0, Math.max(0, span.indexOf(axes[0]!)));
  const isClustered = (volumeOf(before) * elementBytes) % (elementBytes < WORD_BYTES ? 16 : 32) === 0;
  return isClustered ? before : span;
}

/** Cuts a line of `count` units into equal runs, such that a block gets through `lines` of them in the fewest turns. */
function cutOf(
  count: number,
  unit: number,
  lines: number,
  threadsFor: (length: number) => number,
): Pick<Side, 'length' | 'threadsPerRun'> | undefined {
  const fewest = Math.ceil(threadsFor(count * unit) / THREADS);
  const cuts = range(4)
    .flatMap((more) => [32, 4, 1].map((multiple) => unit * Math.min(count, alignUp(count / (fewest + more), multiple))))
    .map((length) => ({ length, threadsPerRun: threadsFor(length) }))
    .filter(({ threadsPerRun }) => Number.isInteger(threadsPerRun) && threadsPerRun > 0 && threadsPerRun <= THREADS);
  return maxBy(cuts, ({ length, threadsPerRun }) => {
    const runs = lines * Math.ceil((count * unit) / length);
    return -Math.ceil(runs / Math.floor(THREADS / threadsPerRun)) - runs / 64;
  });
}

/** Sets the strides in shared memory, and gives the tile's bytes. Packed, each is as misaligned as in the source. */
function placeInTile(
  axes: PlacedAxis[],
  line: PlacedAxis[],
  elementBytes: number,
  isPacked: boolean,
  gap: number,
): number {
  let bytes = elementBytes;
  for (const [at, axis] of [...line, ...axes.filter((other) => !line.includes(other))].entries()) {
    if (at === line.length) bytes += gap;
    axis.slotStride = isPacked ? bytes + ((axis.fromStride - bytes) & (WORD_BYTES - 1)) : bytes;
    bytes = axis.slotStride * axis.size;
  }
  return bytes;
}

function slotOf(order: PlacedAxis[], index: number): number {
  let [slot, rest] = [0, index];
  for (const { size, slotStride } of order) [slot, rest] = [slot + (rest % size) * slotStride, Math.floor(rest / size)];
  return slot;
}

/** Tiles that share a sector follow each other soon, on both sides, so that they meet in the cache. */
function tilesOf(shape: TileAxis[]): SteppedAxis[] {
  const steps = shape
    .map(({ extent, toStride, fromStride, size }) => stepped({ extent, toStride, fromStride }, size))
    .filter(({ extent }) => extent > 1);
  const [written, read] = [steps[0], inOrderOf(steps, 'fromStride')[0]];
  if (!written || !read) return [];
  return [...new Set([...(written.extent > Math.max(256, read.extent) ? [read, written] : [written, read]), ...steps])];
}
