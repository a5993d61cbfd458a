import type { Launch } from '../emulator/emulator.js';
import type { Profile } from '../results/profile.js';
import { type Allocation, contains } from '../results/run.js';
import { wordsOf } from './argument-words.js';

const MOST_WATCHED = 64;

/**
 * The device allocations that have an end which nothing has written yet. Where it is in doubt whether something has,
 * it is taken to have, so a read found there is certainly of garbage.
 */
export class Blanks {
  readonly allocations = new Set<Allocation>();

  add(allocation: Allocation): void {
    for (const other of this.allocations) if (other.freedAt) this.forget(other);
    if (allocation.memory !== 'device' || this.allocations.size >= MOST_WATCHED) return;
    allocation.initializedBytes = 0;
    this.allocations.add(allocation);
  }

  /** A copy or a fill. */
  wrote(address: bigint, bytes: number): void {
    for (const allocation of this.allocations) {
      if (!contains(allocation, address)) continue;
      allocation.initializedBytes = Math.max(
        allocation.initializedBytes!,
        Number(address - allocation.address) + bytes,
      );
      if (allocation.initializedBytes >= allocation.bytes) this.forget(allocation);
    }
  }

  forget(allocation: Allocation): void {
    allocation.initializedBytes = undefined;
    this.allocations.delete(allocation);
  }

  forgetAll(): void {
    for (const allocation of this.allocations) this.forget(allocation);
  }

  /** A launch writes what its replay saw it write, if the replay ran all its stores and each kept to one argument. */
  launched({ kernel, arguments: packed }: Launch, { accesses, coverage }: Profile): void {
    const writes = accesses.filter(({ space, kind }) => space === 'global' && kind !== 'load');
    const seen = new Set(accesses.map(({ id }) => Number.parseInt(id, 10)));
    const isWhole = kernel.lowered.sites.every(
      ({ index, access }) =>
        seen.has(index) || !access || access.kind === 'load' || !/global|generic/.test(access.space),
    );
    const words = wordsOf(packed);
    const isPassed = ({ address, bytes }: Pick<Allocation, 'address' | 'bytes'>): boolean =>
      words.some((word) => contains({ address, bytes: bytes + 1 }, word));
    const targets = writes.map(({ target }) => ({ ...target, address: BigInt(target.id.split(' ')[1]!) }));
    const strays = targets.some(
      (target) => target.low < 0 || target.high > target.bytes || !(target.name || isPassed(target)),
    );
    for (const allocation of this.allocations) {
      const isInDoubt = strays || coverage === 'partial' || (!isWhole && coverage !== 'exact' && isPassed(allocation));
      if (isInDoubt || targets.some(({ address }) => address === allocation.address)) this.forget(allocation);
    }
  }
}
