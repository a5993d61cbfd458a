import type { Finding } from '../../results/result.js';
import type { Run } from '../../results/run.js';
import { groupBy, maxBy } from '../../system/collections.js';
import { formatPercent, plural } from '../../system/format.js';
import { sum } from '../../system/numbers.js';
import { Timeline } from '../program/timeline.js';
import type { Time } from './time-split.js';

const PARTS: Record<keyof Time, string> = {
  startUp: "CUDA's start-up",
  hostCode: 'host code, with the GPU idle',
  transfers: 'copying',
  kernels: 'kernels',
  otherCalls: 'allocating, launching and waiting',
};

/** One sentence on what matters most. */
export function verdictOf(run: Run, time: Time | undefined, findings: Finding[]): string | undefined {
  const placeOf = ({ file, line }: Finding): string => (file ? ` (line ${line})` : '');
  const error = findings.find(({ severity }) => severity === 'error');
  if (error) return `The result cannot be trusted: ${error.message}${placeOf(error)}.`;
  if (run.gaps.some(({ isFailure }) => isFailure))
    return 'Not all of the program could be checked; the cause is below.';
  if (!time) return undefined;
  const warnings = findings.filter(({ severity }) => severity === 'warning');
  const { startUp, ...rest } = time;
  const total = sum(Object.values(rest), (seconds) => seconds);
  const [part, seconds] = maxBy(Object.entries(rest), ([, spent]) => spent) as [keyof Time, number];
  const byKernel = groupBy(Timeline.of(run).ofKind('launch'), ({ group }) => group?.kernel.name);
  const [name, own = []] = maxBy([...byKernel], ([, steps]) => sum(steps, ({ gpuSeconds }) => gpuSeconds)) ?? [];
  const inOne = sum(own, ({ gpuSeconds }) => gpuSeconds);
  const isOneKernel = part === 'kernels' && inOne > seconds / 2 && name !== undefined && name.length < 60;
  const what = isOneKernel
    ? `${formatPercent(Math.min(1, inOne / total))} of the time is ${name}`
    : `${formatPercent(seconds / total)} of the time is ${PARTS[part]}`;
  const [first] = warnings;
  const where = startUp > total ? `Past CUDA's start-up, ${what}` : what;
  if (!first && startUp > total)
    return `CUDA's start-up takes longer than all the rest, and nothing found is worth fixing.`;
  if (!first) return `${where}, and nothing found is worth fixing.`;
  const others = warnings.length > 1 ? `, then ${plural(warnings.length - 1, 'other warning')}` : '';
  return `${where}. ${first.secondsLost === undefined ? 'Its own timing misleads' : 'Fix first'}: ${first.message}${placeOf(first)}${others}.`;
}
