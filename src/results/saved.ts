import { readFileSync, statSync } from 'node:fs';
import { MemlaneError } from '../system/errors.js';
import { type BenchResult, benchResult } from './measurement.js';
import { type CheckResult, checkResult } from './result.js';

const LARGEST_BYTES = 256 * 2 ** 20;
const SAVE_AGAIN = 'save it again with --json FILE';

const savedResult = checkResult.refine(({ ranks }) => ranks?.length !== 0, { path: ['ranks'], error: 'it is empty' });

export function readResult(path: string): CheckResult {
  const saved = readSaved(path);
  if ('suites' in saved)
    throw new MemlaneError(`${path} is a result of memlane bench, among those of check`, 'give results of one kind');
  return saved;
}

export function readSaved(path: string): CheckResult | BenchResult {
  const status = statSync(path, { throwIfNoEntry: false });
  if (!status || status.isDirectory())
    throw new MemlaneError(
      `there is no file ${path}`,
      'save a result with `memlane check --json FILE` or `memlane bench --json FILE`',
    );
  if (status.size > LARGEST_BYTES) throw new MemlaneError(`${path} is larger than the limit of 256 MiB`, SAVE_AGAIN);
  const bytes = readFileSync(path);
  let saved: { schema?: unknown } | null;
  try {
    saved = JSON.parse(new TextDecoder().decode(bytes));
  } catch (error) {
    throw new MemlaneError(`${path} is damaged: ${(error as Error).message}`, SAVE_AGAIN);
  }
  if (Number(saved?.schema) > checkResult.shape.schema.value) {
    throw new MemlaneError(`${path} is from a newer memlane (format ${saved!.schema})`, 'update memlane to read it');
  }
  const isBench = Object.hasOwn(Object(saved), 'suites');
  const { data, error } = (isBench ? benchResult : savedResult).safeParse(saved);
  if (data) return data;
  const [{ path: where, message } = { path: [], message: '' }] = error.issues;
  throw new MemlaneError(
    `${path} is damaged, or is no result of memlane ${isBench ? 'bench' : 'check'}: ${where.join('.') || 'its top'}: ${message}`,
    SAVE_AGAIN,
  );
}
