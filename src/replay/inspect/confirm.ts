import type { MemorySource } from '../paged-space.js';
import { Pass, type Stage } from '../pass.js';
import type { Suspicion } from './inspector.js';
import { OutputDigest } from './uninitialized.js';

/** Small as an index or a float, huge, and negative, so that a minimum, a maximum and a sum each notice one. */
const FILLS = [0x00, 0x7e, 0xfe];

function withBlanksFilled(source: MemorySource, byte: number): MemorySource {
  return {
    fetchBytes: source.fetchBytes,
    allocationAt: (address) => source.allocationAt(address),
    allocationNear: (address) => source.allocationNear(address),
    read(address, into) {
      const { address: start, bytes, initializedBytes = bytes } = source.allocationAt(address)!;
      source.read(address, into);
      into.subarray(Math.max(0, initializedBytes - Number(address - start))).fill(byte);
    },
  };
}

/**
 * Compilers and tuned code read memory whose value they then ignore. So the block is run again with different
 * garbage there, and the read counts only if what the block writes changes.
 */
export async function doesGarbageMatter(stage: Stage, { block, target, site }: Suspicion): Promise<boolean> {
  const isShared = target!.space === 'shared';
  if (!isShared && site.access!.kind === 'atomic') return true;
  const digests = new Set<number>();
  for (const byte of FILLS) {
    const digest = new OutputDigest();
    const pass = new Pass(isShared ? stage : { ...stage, source: withBlanksFilled(stage.source, byte) }, 0, [digest]);
    const blocks = [block];
    pass.sharedFill = isShared ? byte : 0;
    await pass.run(() => blocks.pop() ?? -1);
    if (digests.add(digest.value).size > 1) return true;
  }
  return false;
}
