import type { CheckRequest } from '../check/check.js';
import type { Built } from '../cuda/build.js';
import type { CheckResult } from '../results/result.js';
import type { Outcome } from '../results/tuning.js';
import { formatSeconds } from '../system/format.js';
import type { Estimate } from '../timing/statistics.js';

/** A variant that has been built, with the request that would check it. */
export interface Candidate {
  request: CheckRequest;
  built: Built;
}

/** What is tuned: one launch, or a kernel in a program. The user's code runs in another process. */
export interface Subject {
  build(request: CheckRequest): Promise<Built>;
  /** Runs the original, and keeps its results. It throws where they cannot be compared, and else says what will be. */
  start(original: Candidate): Promise<string>;
  try(candidate: Candidate): Promise<Outcome>;
  /** Times them in turn. */
  race(candidates: Candidate[]): Promise<Estimate[]>;
  replay(candidate: Candidate): Promise<CheckResult>;
  close(): void;
}

export const hangText = (mostMs: number): string => `it had not ended after ${formatSeconds(mostMs / 1e3)}`;

/** How long a variant may take, from the time that the original did. */
export const patienceMs = (originalMs: number): number => 5000 + 10 * originalMs;
