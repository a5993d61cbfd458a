import type { Triple } from '../gpus/shape.js';
import type { SourceLine } from '../ptx/source-lines.js';

/** `generic` addresses can point into any of the others. */
export type AccessSpace = 'generic' | 'global' | 'const' | 'param' | 'shared' | 'local';

export type AccessKind = 'load' | 'store' | 'atomic';

export interface Position {
  source?: SourceLine;
  ptxLine: number;
}

export interface Access {
  space: AccessSpace;
  kind: AccessKind;
  bytes: number;
  /** Volatile, atomic or with a memory order: meant to be seen by other threads as it happens. */
  isStrong: boolean;
  /** Half of a `cp.async`. */
  isCopy?: boolean;
  isFloat?: boolean;
}

export type TrapKind =
  'trap' | 'stack-overflow' | 'bad-call' | 'unsupported' | 'assert' | 'bad-texture' | 'bad-mask' | 'deadlock';

/** A place in a kernel that touches memory, or that can stop it. */
export interface Site extends Position {
  index: number;
  access?: Access;
  trap?: { kind: TrapKind; detail?: string };
}

/** A GPU often lets a thread pass that its own mask leaves out. */
export const mayGoOn = ({ trap }: Site): boolean => trap?.kind === 'bad-mask';

/** Something wrong that a thread did. */
export interface Fault {
  kind: TrapKind | 'bad-address' | 'misaligned' | 'bad-free';
  site: Site;
  block: Triple;
  thread: Triple;
  address?: bigint;
  /** For shared and local memory: where the access lay, and how much there is. */
  window?: { space: 'shared' | 'local' | 'param'; offset: number; bytes: number };
  detail?: string;
  /** Whether a GPU would have stopped the kernel for it. */
  isFatal: boolean;
  times: number;
}
