import { LINE_BYTES } from '../../gpus/requests.js';
import type { AccessProfile } from '../../results/profile.js';
import { groupBy, maxBy } from '../../system/collections.js';
import { significant } from '../../system/format.js';
import { sum } from '../../system/numbers.js';
import { isOverPcie } from '../cost/memory-traffic.js';
import { changeAccesses, scaleAccess } from '../cost/workload.js';
import { byLine, type KernelRule } from './suspect.js';

const FEWEST_REPEATS = 6;

/** The block fetches each sector once, in full lines, and the loads themselves read shared memory. */
function staged(access: AccessProfile): AccessProfile[] {
  const { blockSectors, requests, addresses, bytes } = access;
  const lines = blockSectors / 4;
  const fetch = {
    ...access,
    id: `${access.id} staged`,
    requests: lines,
    lines,
    missedRequests: lines,
    missedLines: lines,
    addresses: 0,
    wavefronts: 0,
    sectors: blockSectors,
    missedSectors: blockSectors,
  };
  // Neighbouring loads that a whole warp shares become one wide load.
  const wavefronts = addresses <= 4 * requests ? requests / 2 : Math.max(requests, (addresses * bytes) / LINE_BYTES);
  return [
    fetch,
    {
      ...scaleAccess(access, 0),
      space: 'shared',
      requests: wavefronts,
      wavefronts,
      idealWavefronts: wavefronts,
    },
  ];
}

export const repeatedLoads: KernelRule = ({ accesses: all }) => {
  const loads = all.filter(
    (access) =>
      access.space === 'global' && access.kind === 'load' && !access.isCopy && !access.isStrong && !isOverPcie(access),
  );
  const repeatsOf = (accesses: AccessProfile[]): number =>
    sum(accesses, ({ idealSectors }) => idealSectors) /
    Math.max(
      1,
      sum(accesses, ({ blockSectors }) => blockSectors),
    );
  // Waste within a request is uncoalesced-access's to report.
  const repeated = [...groupBy(loads, ({ target }) => target.id).values()]
    .filter((own) => repeatsOf(own) >= FEWEST_REPEATS)
    .flat();
  return byLine(repeated).map((accesses) => {
    const main = maxBy(accesses, ({ lines }) => lines)!;
    const isIrregular = main.steps.x === undefined;
    return {
      source: main.source,
      message: `each block loads the same data about ${significant(repeatsOf(repeated.filter(({ target }) => target.id === main.target.id)), 2)} times`,
      evidence: [
        `${significant((100 * sum(accesses, ({ missedSectors }) => missedSectors)) / sum(accesses, ({ sectors }) => sectors), 2)}% of these sectors miss the L1 cache, and every load waits its turn there`,
      ],
      fix: isIrregular
        ? 'if it is a small table, copy it to shared memory once for each block; if neighbouring threads read scattered neighbours, read through a texture'
        : 'load a tile into shared memory once, __syncthreads(), and compute from that; then let each thread compute several outputs, so that values are reused from registers',
      remedy: (before) => changeAccesses(before, accesses, staged),
    };
  });
};
