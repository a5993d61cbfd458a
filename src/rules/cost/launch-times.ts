import type { Gpu } from '../../gpus/models.js';
import type { KernelRecord, LaunchGroup } from '../../results/run.js';
import { remember } from '../../system/collections.js';
import { type KernelTime, kernelTime } from './kernel-time.js';
import { type Workload, workloadOf } from './workload.js';

export interface GroupTime {
  group: LaunchGroup;
  /** Of one launch. */
  model?: { workload: Workload; time: KernelTime };
  /** Of all its launches: measured where they were, and otherwise estimated. */
  seconds: number;
}

const known = new WeakMap<LaunchGroup, GroupTime>();

/** A kernel's groups of launches, the longest first. */
export const timesOf = (gpu: Gpu, { groups }: KernelRecord): GroupTime[] =>
  groups.map((group) => timeOfGroup(gpu, group)).sort((a, b) => b.seconds - a.seconds);

export const timeOfGroup = (gpu: Gpu, group: LaunchGroup): GroupTime =>
  remember(known, group, () => {
    const { kernel, profile, launches, timedLaunches, measuredSeconds } = group;
    const workload = profile && workloadOf(gpu, kernel, group, profile);
    const model = workload && { workload, time: kernelTime(workload) };
    const each = timedLaunches > 0 ? measuredSeconds / timedLaunches : (model?.time.seconds ?? 0);
    return { group, model, seconds: launches * each };
  });

/** Whether its launches have no measured time, and an estimate that covers only the start of their work. */
export const isLowerBound = ({ profile, timedLaunches }: LaunchGroup): boolean =>
  profile?.coverage === 'partial' && timedLaunches === 0;
