import { plural } from '../../system/format.js';
import type { RunRule } from '../finding.js';
import { isLaunch } from './failed-launch.js';

export const failedCall: RunRule = ({ failures }) =>
  failures
    .filter((failure) => !isLaunch(failure) && !failure.isAftermath)
    .map(({ call, error, site, times, refusal, wasRead, isDiscarded }) => ({
      // A status that is kept, or tested, may be an expected answer, as when a program tries for more memory.
      severity: !wasRead && isDiscarded !== false ? 'error' : 'note',
      ...site.source,
      message: `${call} failed${refusal ? `: ${refusal.reason}` : ` with ${error}`}`,
      evidence: [
        `${plural(times, 'call')} returned ${error}${wasRead || isDiscarded === false ? '' : ', and the program went on without looking'}`,
      ],
      fix: refusal?.fix || "check the call's arguments, and test the status that it returns",
    }));
