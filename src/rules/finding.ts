import type { SourceLine } from '../ptx/source-lines.js';
import type { Finding } from '../results/result.js';
import type { CallSite, Run } from '../results/run.js';

/** A finding, less the name of its rule. */
export type RuleFinding = Omit<Finding, 'rule'>;

export type Words = Pick<Finding, 'message' | 'evidence' | 'fix'>;

export type RunRule = (run: Run) => RuleFinding[];

export const VERBS = { load: 'reads', store: 'writes', atomic: 'updates' } as const;

export const lineKey = (source?: SourceLine): string => `${source?.line} ${source?.file}`;

export const atSite = (site?: CallSite): string => (site?.source ? ` at ${site.source.file}:${site.source.line}` : '');
