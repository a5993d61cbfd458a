import type { CheckResult } from '../../results/result.js';
import type { Run } from '../../results/run.js';
import { endOf, type Step } from '../../results/timeline.js';
import { Intervals } from '../../system/intervals.js';
import { Timeline } from '../program/timeline.js';

export type Time = NonNullable<CheckResult['time']>;

/** Gives each moment to the first of these that is under way: kernels, transfers, start-up, other calls, host code. */
export function timeOf(run: Run): Time | undefined {
  const timeline = Timeline.of(run);
  const { steps, kernels, busy, startUp } = timeline;
  if (steps.length === 0) return undefined;
  const during = (some: Step[]): Intervals =>
    Intervals.of(
      some,
      ({ begin }) => begin,
      ({ end }) => end,
    );
  const copying = startUp.with(during(timeline.ofKind('copy')));
  const [started, moving] = [busy.lengthWith(startUp), busy.lengthWith(copying)];
  const calling = busy.lengthWith(startUp.with(during(steps)));
  const total = endOf(steps);
  return {
    startUp: Math.max(0, started - busy.length),
    hostCode: Math.max(0, total - calling),
    transfers: Math.max(0, busy.length - kernels.length + moving - started),
    kernels: kernels.length,
    otherCalls: Math.max(0, calling - moving),
  };
}
