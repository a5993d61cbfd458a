import { addGap, type Run } from '../results/run.js';

/** For a program that never reached memlane. `fix` is for one that ran to its end. */
export function noteNoCalls(run: Run, fix: string): void {
  const { status, signal } = run.exit ?? {};
  const early = `${signal ? `${signal} may have ended it` : 'it may have failed'} before its first; otherwise, ${fix}`;
  addGap(run, {
    message: 'the program made no CUDA call that reached memlane',
    fix: status ? early : fix,
    isFailure: true,
  });
}
