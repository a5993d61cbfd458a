import { maxBy } from '../../system/collections.js';
import { formatSeconds } from '../../system/format.js';
import type { Suite } from '../sweep.js';
import { times } from '../wording.js';
import { arrayCopies } from './volume-copies.js';
import { sampling } from './volume-sampling.js';

export const suite: Suite = {
  question: 'Texture, or my own layout?',
  async *plans(rig) {
    // An eighth of a buffer, as near to a cube as powers of two allow.
    const bits = Math.log2(rig.bytes / 8 / 4);
    const shape = [0, 1, 2].map((axis) => 2 ** Math.floor((bits + axis) / 3));
    yield* arrayCopies(rig, shape);
    yield* sampling(rig, shape);
  },
  answer({ at, all }) {
    const race = (rays: string): string => {
      const figures = all('sampling', `and ${rays} rays`);
      const [best, own] = [figures, figures.filter(({ x }) => !x.includes('texture'))].map(
        (some) => maxBy(some, ({ value }) => -value)!,
      );
      const runnerUp = best === own ? '' : `, and ${own!.x} is the best in software (${formatSeconds(own!.value)})`;
      return `on ${rays} rays the ${best!.x}${best === own ? ' layout' : ''} wins (${formatSeconds(best!.value)})${runnerUp}`;
    };
    const gain = at('copies', 'memlane', 'linear to 3D') / at('copies', 'driver', 'linear to 3D');
    return `For an update plus sampling, ${race('coherent')}; ${race('scattered')}. A surface kernel fills a 3D array ${times(gain)} as fast as cudaMemcpy3D.`;
  },
};
