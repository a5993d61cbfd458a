import { VERBS } from '../finding.js';
import { indexText, mistakeRule, targetText, whatItDid, whoDid } from './describe.js';

export const sharedRace = mistakeRule(['race'], (mistake) => {
  const { other, target, access, source } = mistake;
  const where = other!.source.line === source.line ? 'on this line too' : `at line ${other!.source.line}`;
  const bothStore = access!.kind === 'store' && other!.kind === 'store';
  return {
    message: bothStore
      ? 'threads store different values to one place in shared memory'
      : 'threads race for shared memory, with no barrier between them',
    evidence: [
      `${whoDid(mistake)} ${whatItDid(mistake)} at offset ${target!.offset} of ${targetText(target!)}, and thread ${indexText(other!.thread)} ${VERBS[other!.kind]} them ${where}`,
    ],
    fix:
      bothStore || other!.source.line === source.line
        ? 'give each thread a place of its own, or use an atomic; if it is a step of a loop, read into a variable, __syncthreads(), write, and __syncthreads() again'
        : `put __syncthreads() between this line and line ${other!.source.line}${other!.source.line > source.line ? '' : ', and in a loop also before the next round overwrites the data'}`,
  };
});
