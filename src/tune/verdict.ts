import type { GoodTrial, TuneResult } from '../results/tuning.js';
import { changesBetween, findingsOnlyIn } from './changes.js';
import { fastestFirst, type Job, type Trials } from './trials.js';

export type Verdict = Pick<TuneResult, 'original' | 'winner' | 'leaders' | 'changes'>;

const LEADERS = 4;
/** A gain below this is not worth a change, however steady. */
const LEAST_GAIN = 0.005;

/** Times the leaders again, in turn, and replays the fastest. One in which replay finds a new error is struck off. */
export async function verdictOn(trials: Trials, first: GoodTrial, job: Job, isEstimated: boolean): Promise<Verdict> {
  const { builder, subject } = job;
  const entrants = [...new Set([first, ...fastestFirst(trials.all).slice(0, LEADERS)])];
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
  const before = await subject.replay(candidates[0]!);
  const after = await subject.replay(candidates[timed.indexOf(winner)]!);
  const error = findingsOnlyIn(after, before).find(({ severity }) => severity === 'error');
  if (!error) return { original, winner, leaders, changes: changesBetween(before, after) };
  trials.set({
    variant: winner.variant,
    outcome: 'wrong',
    why: `${error.rule} at line ${error.line}: ${error.message}`,
  });
  return verdictOn(trials, first, job, isEstimated);
}
