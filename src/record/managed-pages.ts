import { closeSync, openSync, readSync } from 'node:fs';
import type { Stage } from '../replay/pass.js';
import { type Allocation, LEAST_FOLLOWED_BYTES } from '../results/run.js';
import { PAGE_BYTES } from '../system/libc.js';
import { targetOf, wordsOf } from './argument-words.js';

/** The managed allocations that a launch is given. */
export function managedArguments({ launch, source }: Pick<Stage, 'launch' | 'source'>): Allocation[] {
  const allocations = [...wordsOf(launch.arguments)].flatMap((word) => targetOf(word, source) ?? []);
  return [...new Set(allocations)].filter(({ memory, bytes }) => memory === 'managed' && bytes >= LEAST_FOLLOWED_BYTES);
}

/**
 * How much of a managed allocation the host has touched since the GPU last had it. Those are the pages that are in the
 * process's page table, which Linux shows to the process's owner. Gives nothing where it does not.
 */
export function bytesOnHost(pid: number, { address, bytes }: Allocation): number {
  const entries = Buffer.alloc(8 * Math.ceil(bytes / PAGE_BYTES));
  let file: number | undefined;
  try {
    file = openSync(`/proc/${pid}/pagemap`, 'r');
    readSync(file, entries, 0, entries.length, (address / BigInt(PAGE_BYTES)) * 8n);
  } catch {
    return 0;
  } finally {
    if (file !== undefined) closeSync(file);
  }
  let present = 0;
  for (let at = 7; at < entries.length; at += 8) present += entries[at]! >> 7;
  return Math.min(bytes, present * PAGE_BYTES);
}
