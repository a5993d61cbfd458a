import { inspect } from 'node:util';
import { MemlaneError } from '../system/errors.js';

/** A bad argument, for a message. JSON would throw on a bigint, and spell NaN as null. */
export const spelled = (value: unknown): string =>
  Array.isArray(value) ? `[${value.map(spelled).join(', ')}]` : inspect(value, { depth: -1 });

/** A shape, a slice or an order of axes that is invalid, or two sides whose shapes differ. */
export class ShapeError extends MemlaneError {}

export function requireWhole(name: string, value: unknown, least: number): void {
  if (!Number.isSafeInteger(value) || (value as number) < least)
    throw new ShapeError(`${name} is ${spelled(value)}`, `give a whole number from ${least} up`);
}

export class ElementTypeError extends MemlaneError {}

/** An array, a buffer or a device that is gone, or an array of another device. */
export class DisposedError extends MemlaneError {}

export class OutOfMemoryError extends MemlaneError {}

/** The work on one chunk of a pipe failed. `cause` says how. */
export class ChunkError extends MemlaneError {
  constructor(
    readonly chunk: { index: number; start: number; rows: number },
    override readonly cause: unknown,
  ) {
    const { index, start, rows } = chunk;
    const { message = cause, fix } = Object(cause) as Partial<MemlaneError>;
    super(`chunk ${index} (rows ${start} to ${start + rows - 1}) failed: ${message}`, fix);
  }
}

export function requireSignal(signal: AbortSignal | undefined): void {
  if (signal !== undefined && typeof signal?.throwIfAborted !== 'function')
    throw new MemlaneError(`signal is ${spelled(signal)}`, "give an AbortSignal, such as an AbortController's .signal");
}
