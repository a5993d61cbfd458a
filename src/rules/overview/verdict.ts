import { basename } from 'node:path';
import type { Finding } from '../../results/result.js';
import type { KernelRecord, Run } from '../../results/run.js';
import { groupBy, maxBy } from '../../system/collections.js';
import { shortName } from '../../system/demangle.js';
import { formatPercent, plural } from '../../system/format.js';
import { sum } from '../../system/numbers.js';
import { isLowerBound } from '../cost/launch-times.js';
import { gpuSecondsIn, Timeline } from '../program/timeline.js';
import type { Time } from './time-split.js';

const PARTS: Record<Exclude<keyof Time, 'startUp'>, string> = {
  hostCode: 'host code, with the GPU idle',
  transfers: 'copying',
  kernels: 'kernels',
  otherCalls: 'allocating, launching and waiting',
};

type Part = keyof typeof PARTS;

const ALL_PARTS = Object.keys(PARTS) as Part[];
const LONGEST_NAME = 60;
const TIMER_RULES = ['unsynchronized-timer', 'timed-warm-up', 'timed-overhead', 'cache-resident', 'idle-kernel'];

const totalOf = (time: Time, parts: Part[]): number => sum(parts, (part) => time[part]);

/** The largest of some parts of the time, or the kernel that makes up most of it. */
function largestOf(run: Run, time: Time, parts: Part[]): { part: Part; share: string; what: string } {
  const part = maxBy(parts, (each) => time[each])!;
  const byKernel = groupBy(Timeline.of(run).ofKind('launch'), ({ group }) => group?.kernel.name);
  const [name, own = []] = maxBy([...byKernel], ([, steps]) => gpuSecondsIn(steps)) ?? [];
  const inOne = Math.min(gpuSecondsIn(own), time.kernels);
  const isOneKernel = part === 'kernels' && inOne > time.kernels / 2 && name && name.length < LONGEST_NAME;
  const [seconds, what] = isOneKernel ? [inOne, name] : [time[part], PARTS[part]];
  const total = totalOf(time, parts);
  // Rounding up to 100% would leave no rest to speak of.
  return { part, share: formatPercent(Math.min(seconds / total, time[part] < total ? 0.99 : 1)), what };
}

const cutShortIn = ({ kernels }: Run): KernelRecord | undefined =>
  kernels.find(({ groups }) => groups.some(isLowerBound));

function whereTimeGoes(run: Run, time: Time): string {
  if (run.isMostlyUnseen) return 'Most of the time came after the last call that was seen';
  const { part, share, what } = largestOf(run, time, ALL_PARTS);
  const cutShort = cutShortIn(run);
  if (cutShort && part !== 'kernels')
    return `The replay of ${shortName(cutShort.name)} was cut short, so where the time goes is not known`;
  const main = `${time.startUp > totalOf(time, ALL_PARTS) ? "Past CUDA's start-up, " : ''}${share} of the time is ${what}`;
  const cudaParts = ALL_PARTS.filter((other) => other !== 'hostCode');
  if (part !== 'hostCode' || totalOf(time, cudaParts) === 0) return main;
  // No rule speaks of host code, so the advice that follows concerns the rest.
  const rest = largestOf(run, time, cudaParts);
  return `${main}; of the rest, ${rest.share} is ${rest.what}`;
}

function placeOf({ file, line }: Finding, { kernels }: Run, findings: Finding[]): string {
  if (!file) return '';
  const files = [...kernels.map(({ source }) => source?.file), ...findings.map((other) => other.file)];
  return files.some((other) => other && other !== file) ? ` (${basename(file)}:${line})` : ` (line ${line})`;
}

/** One sentence on what matters most. */
export function verdictOf(run: Run, time: Time | undefined, findings: Finding[]): string | undefined {
  const named = (finding: Finding): string => finding.message + placeOf(finding, run, findings);
  const error = findings.find(({ severity }) => severity === 'error');
  if (error) return `The result cannot be trusted: ${named(error)}.`;
  if (run.gaps.some(({ isFailure }) => isFailure))
    return 'Not all of the program could be checked; the cause is below.';
  const [first, ...others] = findings.filter(({ severity }) => severity === 'warning');
  const signal = run.exit?.signal;
  if (!first && run.exit?.status && run.kernels.length === 0)
    return `${signal ? `${signal} ended the program` : 'The program failed'} before any kernel ran.`;
  if (!time) return undefined;
  if (!first) {
    const isMostlyStartUp = time.startUp > totalOf(time, ALL_PARTS) && !cutShortIn(run) && !run.isMostlyUnseen;
    const where = isMostlyStartUp ? "CUDA's start-up takes longer than all the rest" : whereTimeGoes(run, time);
    return `${where}, and nothing found is worth fixing${signal ? ` in what ran before ${signal}` : ''}.`;
  }
  const isAboutTimer = TIMER_RULES.includes(first.rule);
  const then = others.length > 0 ? `, then ${plural(others.length, 'other warning')}` : '';
  return `${whereTimeGoes(run, time)}. ${isAboutTimer ? 'Its own timing misleads' : 'Fix first'}: ${named(first)}${then}.`;
}
