/** The result of `memlane tune`, as `--json` saves it. docs/results.md describes it. */

/** A value for each parameter. */
export type Variant = Record<string, string>;

export type Outcome =
  | { outcome: 'ok'; seconds: number; noise: number }
  | { outcome: 'does not build' | 'fails' | 'hangs' | 'wrong'; why: string };

export type Trial = { variant: Variant } & Outcome;
export type GoodTrial = Trial & { outcome: 'ok' };

export const isGood = (trial: Trial): trial is GoodTrial => trial.outcome === 'ok';

export const fastestFirst = (trials: Trial[]): GoodTrial[] =>
  trials.filter(isGood).sort((a, b) => a.seconds - b.seconds);

export interface TuneResult {
  schema: 1;
  /** On the emulator every time is an estimate. */
  ranOn: 'gpu' | 'emulator';
  gpu: string;
  /** What had to equal the original's. */
  compared: string;
  /** How many meet the constraints, and how many trials an earlier run had made. */
  variants: number;
  resumed: number;
  ended: 'search' | 'exhaustive' | 'budget' | 'interrupted';
  original: GoodTrial;
  /** The original, where nothing beats it by more than the noise. */
  winner: GoodTrial;
  /** What replay says the winner does differently. */
  changes: string[];
  /** Timed again, in turn, the fastest first. */
  leaders: GoodTrial[];
  trials: Trial[];
  notes: string[];
}
