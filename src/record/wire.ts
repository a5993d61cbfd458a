/** The messages of native/channel.h. */

export enum Message {
  Hello,
  Name,
  Stack,
  Question,
  Event,
  Activity,
  Data,
}

export enum Operation {
  Return,
  Read,
  Write,
  Gather,
  Invoke,
}

export const HEADER_BYTES = 8;
export const COMMAND_BYTES = 24;

export interface WireCall {
  name: number;
  stack: number;
  thread: number;
  correlation: number;
  status: number;
  /** Made by another call, not by the program. */
  isNested: boolean;
  /** Seconds on the monotonic clock. */
  begin: number;
  end: number;
  /** The handle or address that the call created. */
  made: bigint;
  words: BigUint64Array;
}

const secondsAt = (payload: Buffer, at: number): number =>
  (payload.readUInt32LE(at + 4) * 2 ** 32 + payload.readUInt32LE(at)) / 1e9;

export function decodeCall(payload: Buffer): WireCall {
  return {
    name: payload.readUInt32LE(0),
    stack: payload.readUInt32LE(4),
    thread: payload.readUInt32LE(8),
    correlation: payload.readUInt32LE(12),
    status: payload.readUInt32LE(16),
    isNested: payload.readUInt32LE(20) !== 0,
    begin: secondsAt(payload, 24),
    end: secondsAt(payload, 32),
    made: payload.readBigUInt64LE(40),
    words: new BigUint64Array(payload.buffer, payload.byteOffset + 48, 16),
  };
}

/** Something that the GPU did. */
export interface Activity {
  kind: 'kernel' | 'copy' | 'fill';
  correlation: number;
  stream: number;
  /** A kernel's symbol, among the connection's names. */
  name: number;
  start: number;
  end: number;
  /** For a kernel, its dynamic shared memory. */
  bytes: number;
  /** A kernel's grid and block; a copy's kinds of source and destination. */
  details: number[];
}

export const decodeActivity = (payload: Buffer): Activity => ({
  kind: (['kernel', 'copy', 'fill'] as const)[payload.readUInt32LE(0)]!,
  correlation: payload.readUInt32LE(4),
  stream: payload.readUInt32LE(8),
  name: payload.readUInt32LE(12),
  start: secondsAt(payload, 16),
  end: secondsAt(payload, 24),
  bytes: Number(payload.readBigUInt64LE(32)),
  details: [40, 44, 48, 52, 56, 60].map((at) => payload.readUInt32LE(at)),
});
