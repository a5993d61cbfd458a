import { createHash, randomUUID } from 'node:crypto';
import {
  accessSync,
  constants,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { once } from './collections.js';
import { MemlaneError } from './errors.js';
import { isFile } from './files.js';
import { sum } from './numbers.js';

const MOST_BYTES = 2 ** 30;
const IN_USE_MS = 3_600_000;

export const cacheRoot = once(() => {
  const { MEMLANE_CACHE, XDG_CACHE_HOME } = process.env;
  const root = resolve(MEMLANE_CACHE || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'memlane'));
  try {
    mkdirSync(root, { recursive: true, mode: 0o700 });
    accessSync(root, constants.W_OK);
  } catch (error) {
    throw new MemlaneError(
      `cannot use the cache: ${(error as Error).message}`,
      'set MEMLANE_CACHE to a folder that you can write to',
    );
  }
  return root;
});

export function digest(...parts: (string | Uint8Array)[]): string {
  const hash = createHash('sha256');
  for (const part of parts) hash.update(`${part.length}:`).update(part);
  return hash.digest('hex').slice(0, 32);
}

/** A digest of files' contents. What is no file counts as empty. */
export const digestFiles = (paths: string[]): string =>
  digest(...paths.map((path) => (isFile(path) ? readFileSync(path) : '')));

/** The folder that `cached` has filled under this name, if there is one. */
export function findCached(name: string): string | undefined {
  const folder = join(cacheRoot(), name);
  if (!existsSync(folder)) return undefined;
  utimesSync(folder, new Date(), new Date());
  return folder;
}

/**
 * The cache's folder of this name. `fill` makes it if it is missing, and may return a better name for it.
 * It appears whole or not at all, so two runs at once do no harm.
 */
export async function cached(name: string, fill: (folder: string) => unknown): Promise<string> {
  const found = findCached(name);
  if (found) return found;
  const draft = join(cacheRoot(), `draft-${randomUUID()}`);
  mkdirSync(draft, { mode: 0o700 });
  try {
    const better = await fill(draft);
    const folder = join(cacheRoot(), typeof better === 'string' ? better : name);
    try {
      renameSync(draft, folder);
    } catch (error) {
      if (!existsSync(folder)) throw error;
    }
    trimOnce();
    return folder;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

/** Drops the entries unused for longest until the rest fit. */
const trimOnce = once(() => {
  const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  const entries = readdirSync(cacheRoot())
    .filter((name) => /^[a-z]+-[0-9a-f-]{32,}$/.test(name))
    .map((name) => join(cacheRoot(), name))
    .map((path) => ({ path, used: statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now() }))
    .filter(({ used }) => Date.now() - used > IN_USE_MS)
    .sort((a, b) => b.used - a.used);
  let kept = 0;
  for (const { path } of entries) {
    if (existsSync(path)) kept += sum(readdirSync(path), (file) => sizeOf(join(path, file)));
    if (kept > MOST_BYTES) rmSync(path, { recursive: true, force: true });
  }
});
