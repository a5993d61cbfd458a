import { moveBytes } from '../system/libc.js';
import type { HostProcess } from './host.js';

/** Small enough to stay in the CPU's cache. */
export const STAGE_BYTES = 2 ** 20;

/** Memory that both processes map, through which bytes pass to and from the program's private memory. */
export class Stage {
  constructor(
    private readonly host: HostProcess,
    private readonly address: bigint,
    private readonly bytes: Buffer,
  ) {}

  fetch(from: bigint, into: Buffer): void {
    for (let done = 0; done < into.length; done += STAGE_BYTES) {
      const length = Math.min(STAGE_BYTES, into.length - done);
      this.host.invoke('memcpy', this.address, from + BigInt(done), length);
      moveBytes(into.subarray(done), this.bytes.subarray(0, length));
    }
  }

  send(to: bigint, data: Buffer): void {
    for (let done = 0; done < data.length; done += STAGE_BYTES) {
      const part = data.subarray(done, done + STAGE_BYTES);
      moveBytes(this.bytes, part);
      this.host.invoke('memcpy', to + BigInt(done), this.address, part.length);
    }
  }

  /** Writes only the bytes in which `after` differs from `before`. */
  sendChanges(to: bigint, before: Buffer, after: Buffer): void {
    const half = STAGE_BYTES / 2;
    for (let done = 0; done < after.length; done += half) {
      const [old, fresh] = [before.subarray(done, done + half), after.subarray(done, done + half)];
      if (old.equals(fresh)) continue;
      moveBytes(this.bytes, old);
      moveBytes(this.bytes.subarray(half), fresh);
      this.host.invoke(
        'memlaneWriteChanges',
        to + BigInt(done),
        this.address,
        this.address + BigInt(half),
        fresh.length,
      );
    }
  }
}
