import { formatBytes, formatCount } from '../../system/format.js';
import type { RunRule } from '../finding.js';
import { releasesOf } from './allocation-in-loop.js';
import { bytesIn, Timeline } from './timeline.js';

const FEWEST = 8;
const WARNING_BYTES = 2 ** 20;

export const leak: RunRule = (run) => {
  const timeline = Timeline.of(run);
  const releases = releasesOf(timeline);
  // A framework's pool grows on purpose, and a program that was cut short had no chance to free.
  const kept =
    run.exit?.signal || run.usesPool ? [] : timeline.ofKind('allocate').filter((step) => !releases.has(step));
  return timeline.bySite(kept).flatMap((steps) => {
    const rounds =
      steps.filter((step, index) => index > 0 && timeline.kernels.within(steps[index - 1]!.end, step.end + 1e-3) > 0)
        .length + 1;
    const launches = timeline
      .ofKind('launch')
      .filter(({ begin }) => begin > steps[0]!.begin && begin < steps.at(-1)!.begin).length;
    if (Math.min(rounds, launches + 1) < FEWEST) return [];
    const bytes = bytesIn(steps);
    return {
      severity: bytes >= WARNING_BYTES ? 'warning' : 'note',
      ...steps[0]!.site.source,
      message: `memory grows by ${formatBytes(bytes / steps.length)} in each round, and is never freed`,
      evidence: [
        `${formatCount(steps.length)} allocations hold ${formatBytes(bytes)} at the end; the GPU would be full after ${formatCount((run.gpu.memoryBytes * steps.length) / bytes)}`,
      ],
      fix: 'allocate once before the loop, or free the buffer at the end of each round',
    };
  });
};
