/** Work in steps, with two slots for inputs and two for outputs, so that loading, computing and storing overlap. */
export interface Overlapped {
  outputs: number;
  stepsPerOutput: number;
  load(step: number): Promise<unknown>;
  /** Without `finish`, this ends when the step has. With it, the next step can be queued behind this one. */
  compute(step: number): unknown;
  finish?(step: number): Promise<unknown>;
  store(output: number): Promise<unknown>;
}

interface Stage {
  count: number;
  done: number;
  running?: Promise<void>;
  failure?: { error: unknown };
  isReady(index: number): boolean;
  run(index: number): unknown;
}

/** Ends only when nothing is running any more. A crashed kernel fails the copies too, so its error comes first. */
export async function overlap(work: Overlapped, signal?: AbortSignal): Promise<void> {
  const { outputs, stepsPerOutput } = work;
  const steps = outputs * stepsPerOutput;
  const stage = (count: number, run: Stage['run'], isReady: Stage['isReady']): Stage => ({
    count,
    done: 0,
    run,
    isReady,
  });
  const load: Stage = stage(steps, work.load, (step) => step < finish.done + 2);
  const compute: Stage = stage(
    steps,
    work.compute,
    (step) => step < load.done && step < (store.done + 2) * stepsPerOutput,
  );
  const finish: Stage = stage(
    steps,
    (step) => work.finish?.(step),
    (step) => step < compute.done,
  );
  const store: Stage = stage(outputs, work.store, (output) => (output + 1) * stepsPerOutput <= finish.done);
  const stages = [compute, finish, load, store];
  const advance = async (next: Stage): Promise<void> => {
    try {
      await next.run(next.done);
      next.done++;
    } catch (error) {
      next.failure = { error };
    }
  };
  for (;;) {
    const failure = stages.find((any) => any.failure)?.failure;
    for (const next of failure || signal?.aborted ? [] : stages) {
      if (next.running || next.done === next.count || !next.isReady(next.done)) continue;
      next.running = advance(next).then(() => {
        next.running = undefined;
      });
    }
    const running = stages.flatMap((any) => any.running ?? []);
    if (running.length > 0) await Promise.race(running);
    else if (failure) throw failure.error;
    else if (store.done < outputs) throw signal?.reason;
    else return;
  }
}
