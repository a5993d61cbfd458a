import type { Kernel } from '../emulator/kernel.js';
import type { Fault } from '../emulator/site.js';
import { volumeOf } from '../gpus/shape.js';
import { isLibraryFile } from '../ptx/source-lines.js';
import type { Profile } from '../results/profile.js';
import type { Allocation } from '../results/run.js';
import { sum } from '../system/numbers.js';
import { BarrierInspector, hasOnlyPlainBarriers } from './inspect/barriers.js';
import { doesGarbageMatter } from './inspect/confirm.js';
import type { Inspector, Suspicion } from './inspect/inspector.js';
import { RaceInspector } from './inspect/races.js';
import { UninitializedInspector } from './inspect/uninitialized.js';
import { Pass, type Stage } from './pass.js';
import { IN_ORDER, spreadOrder } from './sampling.js';
import { markTally, summarize } from './summarize.js';

/** In units of one instruction of a full warp. A replay starts no block past this. */
const ENOUGH_EFFORT = 60_000;
/** Heavy blocks are sampled beyond that, up to this many and this effort. */
const FEWEST_BLOCKS = 12;
const EFFORT_FOR_FEWEST = 600_000;

export interface ReplayRequest extends Stage {
  /** Each block's share of the L1 cache. */
  cacheShareBytes: number;
  isExact: boolean;
  /** The allocations that have parts which nothing has written. */
  blanks: Iterable<Allocation>;
}

export interface Replayed {
  profile: Profile;
  faults: Fault[];
  suspicions: Suspicion[];
  effort: number;
}

function inspectorsFor(kernel: Kernel, blanks: Iterable<Allocation>): Inspector[] {
  const { sites, segments } = kernel.lowered;
  // NVIDIA's own kernels race and read garbage on purpose, and the user could change nothing there.
  if (sites.every(({ source }) => source && isLibraryFile(source.file))) return [];
  const uninitialized = new UninitializedInspector(kernel.talksAcrossBlocks ? [] : blanks);
  const reachesShared = sites.filter(({ access }) => access?.space === 'shared' || access?.space === 'generic');
  const hasBarriers = segments.some(({ ending }) => ending.kind === 'barrier');
  if (!hasOnlyPlainBarriers(kernel) || (!hasBarriers && reachesShared.length === 0)) return [uninitialized];
  const barriers = new BarrierInspector(kernel);
  const signalsThroughShared = kernel.polls && reachesShared.some(({ access }) => access!.isStrong);
  return signalsThroughShared
    ? [uninitialized, barriers]
    : [uninitialized, barriers, new RaceInspector(sites, barriers)];
}

async function confirmed(stage: Stage, inspectors: Inspector[]): Promise<Suspicion[]> {
  const all = inspectors
    .flatMap(({ found }) => [...found.values()])
    .filter(({ site: { source } }) => !source || !isLibraryFile(source.file));
  const kept = all.filter(({ kind }) => kind !== 'uninitialized');
  // A race reads what has not been written yet, which would only be the same mistake again.
  const unwritten = all.filter(
    ({ kind, target }) => kind === 'uninitialized' && (kept.length === 0 || target!.space === 'global'),
  );
  for (const space of ['shared', 'global']) {
    const first = unwritten.find(({ target }) => target!.space === space);
    if (first && !stage.launch.kernel.polls && (await doesGarbageMatter(stage, first))) kept.push(first);
  }
  return kept;
}

/** Runs a sample of a launch's blocks, or all of them, and counts what they do. */
export async function replay(request: ReplayRequest): Promise<Replayed> {
  const { launch, isExact } = request;
  const { kernel, grid, block } = launch;
  const inspectors = inspectorsFor(kernel, request.blanks);
  const pass = new Pass(request, request.cacheShareBytes, inspectors);
  const blocks = volumeOf(grid);
  // A block that waits for another, as in a look-back scan, mostly waits for an earlier one.
  const order = isExact || kernel.polls ? IN_ORDER : spreadOrder(blocks);

  let started = 0;
  let scaleUp = markTally(pass.tally);
  const nextBlock = (): number => {
    const wanted = started < FEWEST_BLOCKS ? EFFORT_FOR_FEWEST : ENOUGH_EFFORT;
    // The first two blocks lie at the grid's ends, and show how far its data reaches.
    const hasEnough = !isExact && started >= 2 && !launch.isCooperative && pass.effort > wanted;
    if (started === blocks || (hasEnough && !pass.isWaiting)) return -1;
    if (started === order.special) scaleUp = markTally(pass.tally);
    return order.blockAt(started++);
  };
  const { faults, slices } = await pass.run(nextBlock, isExact);
  const sampled = started > order.special ? started - order.special : started;
  const segmentsRun = (): number => sum(pass.tally.flow, ({ runs }) => runs);
  const slicesPerSegment = slices / segmentsRun() || 0;
  scaleUp((blocks - (started - sampled)) / Math.max(sampled, 1));
  const { gap, effort } = pass;
  const coverage = gap ? 'partial' : started === blocks ? 'exact' : 'sampled';
  const profile: Profile = {
    coverage,
    gap,
    wasWaiting: gap !== undefined && kernel.polls,
    threads: blocks * volumeOf(block),
    slices: slicesPerSegment * segmentsRun(),
    idleShare: pass.tally.idle.blocks / blocks,
    ...summarize(kernel, pass.tally),
  };
  // After a wrong address, all else may be its consequence.
  return { profile, faults, effort, suspicions: faults.length > 0 ? [] : await confirmed(request, inspectors) };
}
