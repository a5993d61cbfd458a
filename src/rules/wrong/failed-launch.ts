import type { FailedCall, MistakeKind, Run } from '../../results/run.js';
import { plural } from '../../system/format.js';
import type { RuleFinding, RunRule } from '../finding.js';
import { hedged, mistakeRule, whoDid } from './describe.js';

const STOPS: Partial<Record<MistakeKind, [message: string, fix: string]>> = {
  assert: ['an assertion fails', 'make the condition hold'],
  trap: [
    'a thread traps',
    'find the check that calls __trap(); a grid-wide sync does so unless launched with cudaLaunchCooperativeKernel',
  ],
  'stack-overflow': ['recursion overflows the stack', 'bound the depth, or turn the recursion into a loop'],
};

const stopped = mistakeRule(Object.keys(STOPS) as MistakeKind[], (mistake) => {
  const [message, fix] = STOPS[mistake.kind]!;
  return {
    message: `${message}, which stops the kernel`,
    evidence: [`in ${whoDid(mistake)}${mistake.detail ? `: ${mistake.detail}` : ''}`],
    fix,
  };
});

export const isLaunch = ({ call, kernel }: FailedCall): boolean =>
  kernel !== undefined || /Launch(Cooperative)?Kernel/.test(call);

function severityOf({ wasRead, kernel }: FailedCall, { exit, isQuick, kernels }: Run): RuleFinding['severity'] {
  if (!wasRead || exit?.status !== 0 || isQuick) return 'error';
  // A program that saw the error, ran the kernel another way and ended well was trying what works.
  return !kernel || kernels.includes(kernel) ? 'note' : 'warning';
}

function refusedLaunch(failure: FailedCall, run: Run): RuleFinding {
  const { kernel, site, error, refusal, times } = failure;
  return {
    severity: severityOf(failure, run),
    ...(site.source ?? kernel?.source),
    kernel: kernel?.name,
    message: `${kernel?.name ?? 'a kernel'} never ran: ${refusal?.reason ?? `its launch failed with ${error}`}`,
    evidence: [`${plural(times, 'launch', 'launches')} failed with ${error}, which only cudaGetLastError() shows`],
    fix: refusal?.fix || "check the launch's shape and stream, and call cudaGetLastError() after it",
  };
}

export const failedLaunch: RunRule = (run) => {
  const refused = run.failures
    .filter((failure) => isLaunch(failure) && !failure.isAftermath)
    .map((failure) => hedged(refusedLaunch(failure, run), failure));
  const isExplained = run.mistakes.some(
    ({ kind, isFatal }) => isFatal || kind === 'out-of-bounds' || kind === 'bad-mask',
  );
  const crashes = run.failures
    .filter(({ isAftermath }) => isAftermath && !isExplained)
    .map(
      ({ call, error, site }): RuleFinding => ({
        severity: 'error',
        ...site.source,
        message: `a kernel crashed, and ${call} reports it: ${error}`,
        evidence: ['none of the replayed blocks shows why'],
        fix: 'add --exact or --emulate, so that every block is checked',
      }),
    );
  return [...refused, ...stopped(run), ...crashes];
};
