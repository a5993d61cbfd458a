import type { Shape } from '../gpus/shape.js';
import { addressOf } from '../system/libc.js';
import { call } from './driver.js';

const [BUFFER_POINTER, BUFFER_SIZE, END] = [1n, 2n, 0n];

/** The driver copies a launch's arguments at once, so one buffer serves them all. The last word is their size. */
export const MOST_ARGUMENT_BYTES = 32768;
const [ARGUMENTS, EXTRA] = [new Uint8Array(MOST_ARGUMENT_BYTES), new BigUint64Array(new ArrayBuffer(48))];
EXTRA.set([BUFFER_POINTER, addressOf(ARGUMENTS), BUFFER_SIZE, addressOf(EXTRA) + 40n, END]);

export function launchPacked(kernel: bigint, shape: Shape, packed: Uint8Array, stream: bigint): void {
  const { grid, block, dynamicSharedBytes } = shape;
  ARGUMENTS.set(packed);
  EXTRA[5] = BigInt(packed.length);
  call('cuLaunchKernel', kernel, ...grid, ...block, dynamicSharedBytes, stream, null, packed.length > 0 ? EXTRA : null);
}
