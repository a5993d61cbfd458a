import type { KernelResources } from '../gpus/launch-limits.js';
import type { PtxFunction } from '../ptx/syntax.js';
import { addFailure, addGap, type KernelRecord, type Run } from '../results/run.js';
import { Call } from '../runtime/call.js';
import { Context, type Setting } from '../runtime/context.js';
import type { Witness } from '../runtime/host.js';
import { answer } from '../runtime/runtime.js';
import { remember } from '../system/collections.js';
import type { Connection, Session } from './connection.js';
import { emulatorSource, runEmulated } from './emulated-launches.js';
import type { LaunchLog } from './launch-log.js';
import { modelResources } from './resources.js';
import { addStep, detailsByName, noteErrorsRead, type Occasion } from './step-log.js';
import { noteDefinedKernels } from './unlaunched.js';
import type { WireCall } from './wire.js';

export interface EmulatedProgram extends Omit<Setting, 'witness'> {
  run: Run;
  log: LaunchLog;
  startedAt: number;
  shouldStop(): boolean;
}

/** Answers one process's calls on the emulator, and keeps the record of them. */
export function emulatorSession(connection: Connection, program: EmulatedProgram): Session {
  const { run, log, emulator, shouldStop } = program;
  const resources = new Map<PtxFunction, Promise<KernelResources>>();
  const records = new Map<PtxFunction, KernelRecord>();
  const source = emulatorSource(emulator, (address) => context.memory.near(address));
  const stage = { emulator, log, source, shouldStop, pid: connection.pid };
  let occasion: Occasion;

  const witness: Witness = {
    resourcesOf: (code) =>
      remember(resources, code.entry, async () => {
        const found = await modelResources(run.gpu, code);
        records.set(code.entry, log.kernel(code.entry.name, found, code));
        return found;
      }),
    async launch(launch, site) {
      const { group, outcome } = await runEmulated(stage, records.get(launch.kernel.entry)!, launch, site);
      addStep(run, { ...occasion, site }, { kind: 'launch', group, stream: context.workingStream });
      return outcome;
    },
    failed: (failure, code) => addFailure(run, { ...failure, kernel: code && records.get(code.entry) }),
    allocated: (allocation) => log.blanks.add(allocation),
    wrote: (address, bytes) => log.blanks.wrote(address, bytes),
    did: (details) => void addStep(run, occasion, { stream: context.workingStream, ...details }),
    missed: (gap) => addGap(run, gap),
  };
  const context = new Context(
    { ...program, witness, digestsAll: log.options.digestsAll },
    connection,
    connection.runtimeVersion,
  );

  /** Each call brings the time at which the thread's last one returned, so the time in memlane can be left out. */
  const clocks = new Map<number, { real: number; own: number }>();
  let latest = 0;
  function occasionOf({ name, stack, thread, begin, end: lastReturn }: WireCall): Occasion {
    const clock = remember(clocks, thread, () =>
      clocks.size === 0 ? { real: program.startedAt, own: 0 } : { real: begin, own: latest },
    );
    clock.own += Math.max(0, begin - Math.max(clock.real, lastReturn));
    clock.real = begin;
    latest = Math.max(latest, clock.own);
    return { name: connection.names[name]!, site: connection.sites[stack]!, thread, begin: clock.own, end: clock.own };
  }

  return {
    async question(call) {
      occasion = occasionOf(call);
      const { name, site } = occasion;
      noteErrorsRead(run, name);
      if (name === '__cudaUnregisterFatBinary') addStep(run, occasion, { kind: 'exit' });
      const status = await answer(new Call(name, call.words, call.thread, site, connection), context);
      const details = status === 0n && context.capturing.size === 0 ? detailsByName(name, call.words) : undefined;
      // CUDA 13 remembers a GPU's properties, so there a query costs nothing.
      if (details && (details.kind !== 'query' || connection.runtimeVersion < 13000)) addStep(run, occasion, details);
      return status;
    },
    event: (call) => void addStep(run, occasionOf(call), detailsByName('clock', call.words)!),
    activity() {},
    closed() {
      noteDefinedKernels(run, new Set([...context.kernels.values()].flatMap(({ owner }) => owner.module ?? [])));
      context.memory.release();
    },
  };
}
