import { MemlaneError } from '../system/errors.js';

/** A shape, a slice or an order of axes that is invalid, or two sides whose shapes differ. */
export class ShapeError extends MemlaneError {}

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
