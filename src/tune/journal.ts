import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Trial } from '../results/tuning.js';
import { cached } from '../system/cache.js';
import { keyOf } from './space.js';

/** The trials of one job, kept in the cache as they end, so that a later run need not repeat them. */
export interface Journal {
  earlier: Map<string, Trial>;
  add(trial: Trial): void;
}

export async function openJournal(identity: string, isFresh: boolean): Promise<Journal> {
  const path = join(await cached(`tune-${identity}`, (folder) => writeFileSync(join(folder, 'trials'), '')), 'trials');
  if (isFresh) writeFileSync(path, '');
  // Each entry starts a line and ends with a mark, so one that a crash cut short is passed over.
  const entries = readFileSync(path, 'utf8')
    .split('\n')
    .filter((line) => line.endsWith('\t'));
  return {
    earlier: new Map(entries.map((line): Trial => JSON.parse(line)).map((trial) => [keyOf(trial.variant), trial])),
    add: (trial) => appendFileSync(path, `\n${JSON.stringify(trial)}\t`),
  };
}
