import { ABSENT, BANK_BYTES, BANKS, wavefrontsOf } from '../../gpus/requests.js';
import type { AccessProfile } from '../../results/profile.js';
import { maxBy } from '../../system/collections.js';
import { variableName } from '../../system/demangle.js';
import { significant } from '../../system/format.js';
import { sum } from '../../system/numbers.js';
import { changeAccesses } from '../cost/workload.js';
import { VERBS } from '../finding.js';
import { byLine, type KernelRule } from './suspect.js';

const ROW_BYTES = BANKS * BANK_BYTES;
const MOST_ROWS = 1024;

interface Layout {
  fix: string;
  move(offset: number): number;
}

const arrayName = ({ target }: AccessProfile): string => (target.name ? `'${variableName(target.name)}'` : 'the array');

/** Paddings and swizzles of the array, the simplest first. */
function layoutsFor(access: AccessProfile, widest: number): Layout[] {
  const { steps, bytes } = access;
  const name = arrayName(access);
  const unit = Math.max(widest, BANK_BYTES);
  const rows = [steps.x, steps.y]
    .map((step) => Math.abs(step ?? 0))
    .filter((step) => step >= 8 * unit && step % unit === 0);
  const padded = (row: number, padding: number) => (offset: number) => offset + Math.floor(offset / row) * padding;
  const perRow = ROW_BYTES / unit;
  return [
    ...rows.flatMap((row) =>
      [1, 2, 4, 8].map((units) => ({
        fix: `pad each row of ${name} from ${row / bytes} to ${(row + units * unit) / bytes} elements`,
        move: padded(row, units * unit),
      })),
    ),
    {
      fix: `index ${name} with i + i / ${ROW_BYTES / bytes}${unit > bytes ? ` * ${unit / bytes}` : ''} in place of i everywhere, and enlarge it to match`,
      move: padded(ROW_BYTES, unit),
    },
    ...[...rows, ROW_BYTES].map((row) => ({
      fix: `swizzle ${name}: counting in ${unit}-byte elements, use i ^ (i / ${row / unit} % ${perRow}) in place of i everywhere`,
      move: (offset: number) => offset ^ ((Math.floor(offset / row) % perRow) * unit),
    })),
  ];
}

/** Where each thread has a row of its own, this gives it a bank of its own, whichever element it picks. */
function transposed(access: AccessProfile): Layout | undefined {
  const { steps, bytes } = access;
  const row = Math.abs(steps.x ?? 0);
  if (row <= bytes || row % bytes !== 0) return undefined;
  return {
    fix: `transpose ${arrayName(access)}, so that the thread's index comes last: [i][thread] in place of [thread][i], with a multiple of ${BANKS} threads`,
    move: (offset) => (Math.floor((offset % row) / bytes) * MOST_ROWS + Math.floor(offset / row)) * bytes,
  };
}

/** The wavefronts that accesses would need in a layout, judged by their recorded requests. */
const wavefrontsWith = (accesses: AccessProfile[], move: Layout['move']): number =>
  sum(accesses, ({ examples, bytes, kind, requests }) => {
    const counts = examples.map((offsets) =>
      wavefrontsOf(
        offsets.map((offset) => (offset === null ? ABSENT : move(Math.max(offset, 0)))),
        bytes,
        kind === 'load',
      ),
    );
    return (requests * sum(counts, ({ actual, ideal }) => actual - ideal)) / examples.length;
  });

function cureFor(worst: AccessProfile, sameArray: AccessProfile[]): Layout | undefined {
  const cures = (layout: Layout, accesses: AccessProfile[]): boolean =>
    wavefrontsWith(accesses, layout.move) <= 0.1 * wavefrontsWith(accesses, (offset) => offset);
  const widest = Math.max(...sameArray.map(({ bytes }) => bytes));
  const padded = layoutsFor(worst, widest).find((layout) => cures(layout, sameArray));
  if (padded) return padded;
  // Wider accesses along a row, which the compiler merged, come apart again once the array is transposed.
  const turned = transposed(worst);
  return turned &&
    cures(
      turned,
      sameArray.filter(({ bytes }) => bytes === worst.bytes),
    )
    ? turned
    : undefined;
}

export const bankConflict: KernelRule = ({ accesses: all }) => {
  const conflicted = all.filter(
    ({ space, wavefronts, idealWavefronts }) => space === 'shared' && wavefronts > 1.2 * idealWavefronts,
  );
  return byLine(conflicted).map((accesses) => {
    const worst = maxBy(accesses, ({ wavefronts, idealWavefronts }) => wavefronts - idealWavefronts)!;
    const sameArray = all.filter(({ target }) => target.id === worst.target.id);
    const layout = cureFor(worst, sameArray);
    const ratio = significant(worst.wavefronts / worst.idealWavefronts, 2);
    const step = worst.steps.x;
    const cause =
      step === undefined
        ? 'lanes happen on the same bank'
        : Math.abs(step) > worst.bytes
          ? `neighbouring threads are ${Math.abs(step)} bytes apart`
          : "the warp's rows start in the same bank";
    return {
      source: worst.source,
      message: `each warp ${VERBS[worst.kind]} shared memory in ${ratio}x the passes it needs`,
      evidence: [`${cause}, and each of the ${BANKS} banks serves one word at a time`],
      fix: layout
        ? `${layout.fix} (this removes the conflicts at the recorded addresses)`
        : 'no padding removes these conflicts: arrange for neighbouring threads to use neighbouring words',
      request: { space: 'shared', bytes: worst.bytes, offsets: worst.examples[0]! },
      isDoubtful: !layout,
      remedy: (before) =>
        changeAccesses(before, accesses, (access) => ({ ...access, wavefronts: access.idealWavefronts })),
    };
  });
};
