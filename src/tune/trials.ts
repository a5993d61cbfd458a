import { availableParallelism } from 'node:os';
import { fastestFirst, type GoodTrial, isGood, type Trial, type Variant } from '../results/tuning.js';
import { MemlaneError } from '../system/errors.js';
import { formatSeconds } from '../system/format.js';
import { range } from '../system/numbers.js';
import type { Builder } from './builder.js';
import type { Journal } from './journal.js';
import { keyOf } from './space.js';
import type { Subject } from './subject.js';

export interface Job {
  variants: Variant[];
  builder: Builder;
  subject: Subject;
  journal: Journal;
  /** By `performance.now()`. */
  deadline: number;
  interruption: AbortSignal;
  onProgress?(text: string): void;
}

/** Tries variants, and holds what became of each, in this run or an earlier one. */
export class Trials {
  readonly resumed: number;
  private readonly known = new Map<string, Trial>();

  constructor(private readonly job: Job) {
    for (const key of job.variants.map(keyOf)) {
      const earlier = job.journal.earlier.get(key);
      if (earlier) this.known.set(key, earlier);
    }
    this.resumed = this.known.size;
  }

  get all(): Trial[] {
    return [...this.known.values()];
  }

  of(variant: Variant): Trial | undefined {
    return this.known.get(keyOf(variant));
  }

  /** For this run only. */
  set(trial: Trial): void {
    this.known.set(keyOf(trial.variant), trial);
  }

  /** Whatever the budget. A failure is not kept, since the next run could not get past it. */
  async tryOriginal(variant: Variant): Promise<GoodTrial> {
    const { builder, subject, interruption } = this.job;
    const earlier = this.of(variant);
    if (earlier && isGood(earlier)) return earlier;
    const trial: Trial = { variant, ...(await subject.try(await builder.candidateOf(variant))) };
    interruption.throwIfAborted();
    if (!isGood(trial))
      throw new MemlaneError(
        `the original ${trial.outcome === 'wrong' ? 'is not steady' : trial.outcome}: ${trial.why}`,
        'run `memlane check` on it',
      );
    this.keep(trial);
    return trial;
  }

  /** Builds on every core, and runs one at a time, each as soon as it is built, until the time is up. */
  async tryAll(variants: Variant[]): Promise<void> {
    const { builder, subject, interruption, deadline } = this.job;
    const waiting = variants.filter((variant) => !this.of(variant)).values();
    const isOver = (): boolean => interruption.aborted || performance.now() > deadline;
    let turn: Promise<unknown> = Promise.resolve();
    const buildAndRun = async (): Promise<void> => {
      for (const variant of waiting) {
        if (isOver()) return;
        const candidate = await builder.candidateOf(variant).catch((error) => {
          if (!(error instanceof MemlaneError)) throw error;
          this.keep({ variant, outcome: 'does not build', why: /error\b.*/.exec(error.message)?.[0] ?? error.message });
        });
        if (!candidate) continue;
        const running = turn.then(async () => isOver() || this.keep({ variant, ...(await subject.try(candidate)) }));
        turn = running.catch(() => {});
        await running;
      }
    };
    for (const outcome of await Promise.allSettled(range(availableParallelism()).map(buildAndRun)))
      if (outcome.status === 'rejected' && outcome.reason !== interruption.reason) throw outcome.reason;
  }

  private keep(trial: Trial): void {
    const { builder, journal, variants, interruption, onProgress } = this.job;
    // Ctrl-C reaches the user's program too, which says nothing of the variant.
    if (interruption.aborted) return;
    builder.sources.requireUnchanged();
    journal.add(trial);
    this.set(trial);
    const [best] = fastestFirst(this.all);
    if (best)
      onProgress?.(
        `${this.known.size} of ${variants.length} tried; best ${formatSeconds(best.seconds, 3)}, ${keyOf(best.variant)}`,
      );
  }
}
