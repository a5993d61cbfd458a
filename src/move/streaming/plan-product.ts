import { countUpTo, maxBy } from '../../system/collections.js';
import { alignUp, sum } from '../../system/numbers.js';
import { footprintOf } from './budget.js';

/** Cuts a product into tiles of the result, each the sum of products of panels of the inputs. It needs no device. */

export interface Sizes {
  m: number;
  n: number;
  k: number;
}

/** The first load and the last store overlap nothing, so beyond these a larger piece only adds to them. */
const [MOST_TILE_BYTES, MOST_PANEL_BYTES] = [2 ** 30, 2 ** 27];
/** Starting a step takes as long as moving this. */
const STEP_BYTES = 2 ** 22;
/** How many bytes the device moves within itself while one crosses the link. */
const DEVICE_OVER_LINK = 50;

export const countsOf = (whole: Sizes, tile: Sizes): Sizes => ({
  m: Math.ceil(whole.m / tile.m),
  n: Math.ceil(whole.n / tile.n),
  k: Math.ceil(whole.k / tile.k),
});

/** The bytes of each slot for each matrix. One that is cut has two, so that one is moved while the other is used. */
export function slotsOf(whole: Sizes, tile: Sizes, elementBytes: number): Record<'a' | 'b' | 'c', number[]> {
  const counts = countsOf(whole, tile);
  const slots = (rows: keyof Sizes, columns: keyof Sizes): number[] =>
    Array(Math.min(2, counts[rows] * counts[columns])).fill(tile[rows] * tile[columns] * elementBytes);
  return { a: slots('m', 'k'), b: slots('k', 'n'), c: slots('m', 'n') };
}

export const bytesNeeded = (whole: Sizes, tile: Sizes, elementBytes: number): number =>
  sum(Object.values(slotsOf(whole, tile, elementBytes)).flat(), footprintOf);

/** The elements that cross the link. Tiles go along the rows of the result, and a panel that is there already stays. */
export function trafficOf(whole: Sizes, tile: Sizes): number {
  const counts = countsOf(whole, tile);
  const [loadsOfA, loadsOfB] = [counts.k === 1 ? 1 : counts.n, counts.k * counts.n === 1 ? 1 : counts.m];
  return whole.m * whole.k * loadsOfA + whole.k * whole.n * loadsOfB + whole.m * whole.n;
}

/** Even shares of an extent, falling, rounded where that suits the kernels. */
function sharesOf(extent: number): number[] {
  const shares = new Set<number>();
  for (let parts = 1; parts < 2 * extent; parts = Math.ceil(parts * 1.2))
    shares.add(Math.min(extent, alignUp(extent / parts, extent / parts > 1024 ? 128 : 1)));
  return [...shares];
}

/** The budget must hold tiles of one element. */
export function tileOf(whole: Sizes, elementBytes: number, budgetBytes: number): Sizes {
  const [widths, depths] = [sharesOf(whole.n), sharesOf(whole.k)];
  const fits = (tile: Sizes): boolean =>
    tile.m * tile.n * elementBytes <= MOST_TILE_BYTES &&
    Math.max(tile.m, tile.n) * tile.k * elementBytes <= MOST_PANEL_BYTES &&
    bytesNeeded(whole, tile, elementBytes) <= budgetBytes;
  const tiles = sharesOf(whole.m).flatMap((m) =>
    widths.flatMap((n) => {
      const k = depths[countUpTo(depths.length, (at) => !fits({ m, n, k: depths[at]! }))];
      return k === undefined ? [] : { m, n, k };
    }),
  );
  const costOf = (tile: Sizes): number => {
    const counts = countsOf(whole, tile);
    const rewritten = (2 * counts.k * whole.m * whole.n) / DEVICE_OVER_LINK;
    return (trafficOf(whole, tile) + rewritten) * elementBytes + counts.m * counts.n * counts.k * STEP_BYTES;
  };
  return maxBy(tiles, (tile) => -costOf(tile))!;
}
