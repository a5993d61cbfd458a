import { availableParallelism, hostname } from 'node:os';
import type { CheckRequest } from '../check/check.js';
import { placeOf } from '../check/target.js';
import type { GoodTrial, Trial, TuneResult, Variant } from '../results/tuning.js';
import { digest } from '../system/cache.js';
import { MemlaneError } from '../system/errors.js';
import { formatSeconds } from '../system/format.js';
import { range } from '../system/numbers.js';
import { packageInfo } from '../system/package-files.js';
import { Builder } from './builder.js';
import { changesBetween, findingsOnlyIn } from './changes.js';
import { openJournal } from './journal.js';
import { LaunchSubject } from './launch-subject.js';
import { ProgramSubject } from './program-subject.js';
import { search } from './search.js';
import { keyOf, originalOf, parseParameters, variantsOf } from './space.js';
import type { Subject } from './subject.js';

export interface TuneRequest extends CheckRequest {
  parameters: string[];
  constraints: string[];
  /** For the search. Timing the leaders again comes after it. */
  budgetSeconds: number;
  tolerance?: number;
  exhaustive?: boolean;
  fresh?: boolean;
}

const LEADERS = 4;
/** A gain below this is not worth a change, however steady. */
const LEAST_GAIN = 0.005;

const isGood = (trial: Trial): trial is GoodTrial => trial.outcome === 'ok';
const fastestFirst = (trials: Trial[]): GoodTrial[] => trials.filter(isGood).sort((a, b) => a.seconds - b.seconds);

export async function tune(request: TuneRequest): Promise<TuneResult> {
  const { launch, kernel, interruption, tolerance, onProgress } = request;
  const deadline = performance.now() + 1e3 * request.budgetSeconds;
  if (launch === undefined && kernel === undefined)
    throw new MemlaneError(
      'tune needs to know which kernel to time',
      "give --kernel NAME for a whole program, or --launch 'name<<<grid, block>>>(arguments)'",
    );
  const parameters = parseParameters(request.parameters);
  const [variants, original, place] = [
    variantsOf(parameters, request.constraints),
    originalOf(parameters),
    await placeOf(request),
  ];
  const subject =
    launch === undefined ? new ProgramSubject(place, interruption) : new LaunchSubject(place, interruption, tolerance);
  // On zeros, a wrong variant would look right.
  const builder = new Builder({ ...request, fillsAtRandom: true, onProgress: undefined }, subject);
  try {
    onProgress?.('running the original');
    const { candidate, identity } = await builder.start(original);
    const compared = await subject.start(candidate);
    const journal = await openJournal(
      digest(identity, JSON.stringify([place.gpu, place.isEmulated, tolerance, hostname(), packageInfo().version])),
      request.fresh === true,
    );
    const trials = new Map<string, Trial>();
    const isOver = (): boolean => interruption.aborted || (trials.size > 0 && performance.now() > deadline);
    const tryAll = (some: Variant[]): Promise<void> =>
      runTrials(
        some.filter((variant) => !journal.earlier.has(keyOf(variant))),
        { builder, subject, isOver },
        (trial) => {
          journal.add(trial);
          trials.set(keyOf(trial.variant), trial);
          const best = fastestFirst([...trials.values()])[0];
          if (best)
            onProgress?.(
              `${trials.size} of ${variants.length} tried; best ${formatSeconds(best.seconds, 3)}, ${keyOf(best.variant)}`,
            );
        },
      );
    for (const variant of variants)
      if (journal.earlier.has(keyOf(variant))) trials.set(keyOf(variant), journal.earlier.get(keyOf(variant))!);
    const resumed = trials.size;

    await tryAll([original]);
    interruption.throwIfAborted();
    const first = trials.get(keyOf(original))!;
    if (!isGood(first))
      throw new MemlaneError(
        `the original ${first.outcome === 'wrong' ? 'is not steady' : first.outcome}: ${first.why}`,
        'run `memlane check` on it',
      );
    let ended: TuneResult['ended'] = 'search';
    if (request.exhaustive) await tryAll(variants.filter((variant) => keyOf(variant) !== keyOf(original)));
    else {
      // The search is shown only what it has asked for, so that a resumed one takes the same path.
      const [asked, rounds] = [[first] as Trial[], search(parameters, variants, [first])];
      for (let round = rounds.next(); !round.done; round = rounds.next(asked)) {
        await tryAll(round.value);
        if (round.value.some((variant) => !trials.has(keyOf(variant)))) {
          ended = 'budget';
          break;
        }
        asked.push(...round.value.map((variant) => trials.get(keyOf(variant))!));
      }
    }
    if (trials.size === variants.length) ended = 'exhaustive';
    else if (request.exhaustive) ended = 'budget';

    onProgress?.('timing the leaders again');
    const unconfirmed = { original: first, winner: first, leaders: [], changes: [] };
    const verdict = await confirm(trials, first, builder, subject, place.isEmulated).catch((error) => {
      if (!interruption.aborted) throw error;
      return { ...unconfirmed, ended: 'interrupted' as const };
    });
    const ranOn = place.isEmulated ? 'emulator' : 'gpu';
    return {
      schema: 1,
      ranOn,
      gpu: place.gpu.name,
      compared,
      variants: variants.length,
      resumed,
      ended,
      ...verdict,
      trials: [...trials.values()],
      notes: place.notes,
    };
  } finally {
    subject.close();
  }
}

/** Builds on every core, and runs one at a time, each as soon as it is built. */
async function runTrials(
  variants: Variant[],
  { builder, subject, isOver }: { builder: Builder; subject: Subject; isOver(): boolean },
  onTrial: (trial: Trial) => void,
): Promise<void> {
  const waiting = variants.values();
  let turn: Promise<unknown> = Promise.resolve();
  async function buildAndRun(): Promise<void> {
    for (const variant of waiting) {
      if (isOver()) return;
      const candidate = await builder.candidateOf(variant).catch((error) => {
        if (!(error instanceof MemlaneError)) throw error;
        onTrial({ variant, outcome: 'does not build', why: /error\b.*/.exec(error.message)?.[0] ?? error.message });
      });
      if (!candidate) continue;
      const running = turn.then(async () => isOver() || onTrial({ variant, ...(await subject.try(candidate)) }));
      turn = running.catch(() => {});
      await running;
    }
  }
  const outcomes = await Promise.allSettled(range(availableParallelism()).map(buildAndRun));
  for (const outcome of outcomes)
    if (outcome.status === 'rejected' && outcome.reason instanceof Error) throw outcome.reason;
}

/** Times the leaders again, in turn, and replays the fastest. One in which replay finds a new error is struck off. */
async function confirm(
  trials: Map<string, Trial>,
  first: GoodTrial,
  builder: Builder,
  subject: Subject,
  isEstimated: boolean,
): Promise<Pick<TuneResult, 'original' | 'winner' | 'leaders' | 'changes'>> {
  const entrants = [...new Set([first, ...fastestFirst([...trials.values()]).slice(0, LEADERS)])];
  const candidates = await Promise.all(entrants.map(({ variant }) => builder.candidateOf(variant)));
  const times = isEstimated ? [] : await subject.race(candidates);
  const timed = entrants.map((trial, at) => ({
    ...trial,
    ...(times[at] && { seconds: times[at].median, noise: times[at].noise }),
  }));
  const [original, leaders] = [timed[0]!, fastestFirst(timed)];
  const winner = leaders[0]!;
  if (original.seconds / winner.seconds - 1 <= Math.max(LEAST_GAIN, (original.noise + winner.noise) / 2))
    return { original, winner: original, leaders, changes: [] };
  const [before, after] = [
    await subject.replay(candidates[0]!),
    await subject.replay(candidates[timed.indexOf(winner)]!),
  ];
  const error = findingsOnlyIn(after, before).find(({ severity }) => severity === 'error');
  if (!error) return { original, winner, leaders, changes: changesBetween(before, after) };
  trials.set(keyOf(winner.variant), {
    variant: winner.variant,
    outcome: 'wrong',
    why: `${error.rule} at line ${error.line}: ${error.message}`,
  });
  return confirm(trials, first, builder, subject, isEstimated);
}
