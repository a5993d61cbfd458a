import { tryCall } from '../cuda/driver.js';
import { launchStaged } from './staging-kernel.js';

/** An empty kernel takes about a tenth of this, and another program's turn on the GPU twenty times as long. */
const PROMPT_MS = 0.1;
const RETRY_MS = 1000;

/** Finds out whether another program is using the GPU. Its turns hold up our kernels, but not the copy engine. */
export class Probe {
  private sharedUntil = 0;

  constructor(
    private readonly kernel: bigint,
    private readonly stream: bigint,
  ) {}

  kernelsStartAtOnce(): boolean {
    if (performance.now() < this.sharedUntil) return false;
    launchStaged(this.kernel, 0n, 0n, 0, this.stream);
    const deadline = performance.now() + PROMPT_MS;
    for (let isLast = false; !isLast; ) {
      // The clock comes first, so that a pause of this thread does not count against the GPU.
      isLast = performance.now() > deadline;
      if (tryCall('cuStreamQuery', this.stream) === 0) return true;
    }
    this.sharedUntil = performance.now() + RETRY_MS;
    return false;
  }
}
