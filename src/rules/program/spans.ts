import type { Run } from '../../results/run.js';
import type { Step } from '../../results/timeline.js';
import { groupBy, remember } from '../../system/collections.js';
import { crossesPcie } from '../cost/call-costs.js';
import { Timeline } from './timeline.js';

/** A stretch of a program between two reads of a clock, or two events whose distance it asks for. */
export interface Span {
  start: Step;
  stop: Step;
  /** The launches, copies and fills in it. */
  work: Step[];
  /** Whether it surely is what a timer measures. Between one timer's stop and the next one's start it is not. */
  isTimed: boolean;
  /** Whether the clock was read before the last launch in it had ended. */
  stopsEarly: boolean;
}

const isWork = ({ kind }: Step): boolean => kind === 'launch' || kind === 'copy' || kind === 'fill';

const waits = (step: Step): boolean =>
  step.kind === 'wait' ||
  (!step.isAsync && (step.kind === 'free' || (step.kind === 'copy' && crossesPcie(step.movement!))));

const known = new WeakMap<Run, Span[]>();

export const spansOf = (run: Run): Span[] =>
  remember(known, run, () => [...groupBy(Timeline.of(run).steps, ({ thread }) => thread).values()].flatMap(spansIn));

/** Spans may nest, so a program could ask for very many long ones. */
const MOST_STEPS_COVERED = 5_000_000;

function spansIn(steps: Step[]): Span[] {
  const spans: Span[] = [];
  const recorded = new Map<number, number>();
  let [lastClock, covered] = [-1, 0];
  const add = (from: number, to: number): void => {
    covered += Math.max(0, to - from);
    const inside = covered < MOST_STEPS_COVERED ? steps.slice(from + 1, to) : [];
    const [start, stop, work] = [steps[from]!, steps[to]!, inside.filter(isWork)];
    const last = inside.findLastIndex(({ kind }) => kind === 'launch');
    const stopsEarly =
      stop.kind === 'clock' &&
      last >= 0 &&
      (!inside.slice(last).some(waits) || inside[last]!.gpuEnd > stop.begin + 20e-6);
    if (work.length > 0)
      spans.push({ start, stop, work, stopsEarly, isTimed: stop.kind !== 'clock' || start.marks![0]! % 2 === 0 });
  };
  for (const [index, { kind, marks }] of steps.entries()) {
    if (kind === 'record') recorded.set(marks![0]!, index);
    else if (kind === 'elapsed' && marks!.every((mark) => recorded.has(mark)))
      add(recorded.get(marks![0]!)!, recorded.get(marks![1]!)!);
    else if (kind === 'clock') {
      if (lastClock >= 0) add(lastClock, index);
      lastClock = index;
    }
  }
  return spans;
}

export const launchesIn = ({ work }: Span): Step[] => work.filter(({ kind, group }) => kind === 'launch' && group);
