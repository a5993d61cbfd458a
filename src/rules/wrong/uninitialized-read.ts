import { formatCount } from '../../system/format.js';
import { mistakeRule, targetText, whatItDid, whoDid } from './describe.js';

export const uninitializedRead = mistakeRule(['uninitialized'], (mistake) => {
  const { target, detail } = mistake;
  const isShared = target!.space === 'shared';
  return {
    message: `what the kernel stores depends on ${isShared ? 'shared' : 'device'} memory that nothing has written`,
    evidence: [
      `${whoDid(mistake)} ${whatItDid(mistake)} at offset ${formatCount(target!.offset)} of ${targetText(target!)}`,
      ...(detail ? [detail] : []),
    ],
    fix: isShared
      ? 'shared memory starts as garbage: fill every element that is read, those of threads past the end of the data too, and then __syncthreads()'
      : 'cudaMalloc does not clear memory: cudaMemset it or copy into it first, with the size in bytes',
  };
});
