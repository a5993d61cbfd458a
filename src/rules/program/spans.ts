import { isDerailed, type Run } from '../../results/run.js';
import type { Step } from '../../results/timeline.js';
import { groupBy, remember } from '../../system/collections.js';
import { crossesPcie } from '../cost/call-costs.js';
import { clockStarts } from './clock-pairs.js';
import { gpuSecondsIn, Timeline } from './timeline.js';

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
  remember(known, run, () => {
    // After a crash the program's waits fail, and its timers hold nothing of what they were meant to.
    if (isDerailed(run) || run.mistakes.some(({ isFatal }) => isFatal)) return [];
    const timeline = Timeline.of(run);
    return [...groupBy(timeline.steps, ({ thread }) => thread).values()].flatMap((steps) => spansIn(steps, timeline));
  });

/** Spans may nest, so a program could ask for very many long ones. */
const MOST_STEPS_COVERED = 5_000_000;
/** Less of a span's work than this, left running, does not spoil its figure. */
const LEAST_MISSED_SHARE = 0.05;
const CLOCK_SKEW_SECONDS = 20e-6;

function outlasts(inside: Step[], stop: Step): boolean {
  const last = inside.findLast(({ kind }) => kind === 'launch');
  if (!last) return false;
  if (last.gpuEnd > stop.begin + CLOCK_SKEW_SECONDS) return true;
  const unawaited = inside.slice(inside.findLastIndex(waits) + 1);
  return unawaited.includes(last) && gpuSecondsIn(unawaited) >= LEAST_MISSED_SHARE * gpuSecondsIn(inside);
}

function spansIn(steps: Step[], timeline: Timeline): Span[] {
  const starts = clockStarts(
    steps.filter(({ kind }) => kind === 'clock'),
    timeline,
  );
  const spans: Span[] = [];
  const recorded = new Map<number, number>();
  const readAt = new Map<Step, number>();
  let covered = 0;
  const add = (from: number, to: number, isTimed: boolean): void => {
    covered += Math.max(0, to - from);
    const inside = covered < MOST_STEPS_COVERED ? steps.slice(from + 1, to) : [];
    const [start, stop, work] = [steps[from]!, steps[to]!, inside.filter(isWork)];
    const stopsEarly = stop.kind === 'clock' && outlasts(inside, stop);
    // A timer that a stream's callback stops is sound, and the next read here starts another.
    if (work.length === 0 || (stopsEarly && inside.some(({ kind }) => kind === 'callback'))) return;
    spans.push({ start, stop, work, isTimed, stopsEarly });
  };
  for (const [index, step] of steps.entries()) {
    const { kind, marks } = step;
    if (kind === 'record') recorded.set(marks![0]!, index);
    else if (kind === 'elapsed' && marks!.every((mark) => recorded.has(mark)))
      add(recorded.get(marks![0]!)!, recorded.get(marks![1]!)!, true);
    else if (kind === 'clock') {
      const start = starts.get(step);
      if (start) add(readAt.get(start.read)!, index, start.isTimed);
      readAt.set(step, index);
    }
  }
  return spans;
}

export const launchesIn = ({ work }: Span): Step[] => work.filter(({ kind, group }) => kind === 'launch' && group);
