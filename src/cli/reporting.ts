import { type Command, Option } from 'commander';
import type { CheckResult } from '../results/result.js';
import { jsonOf, prepareOutputs } from './outputs.js';

/** The options that `check` and `report` share, for what becomes of a result. */

const FORMATS = {
  json: (result: CheckResult) => jsonOf(result),
  html: async (result: CheckResult) => (await import('../report/page/page.js')).pageOf(result),
  sarif: async (result: CheckResult) => (await import('../report/sarif.js')).sarifOf(result),
  trace: async (result: CheckResult) => (await import('../report/trace.js')).traceOf(result),
};

export interface ReportingOptions extends Partial<Record<keyof typeof FORMATS, string>> {
  all?: boolean;
  baseline?: string;
  failOn: 'error' | 'warning' | 'never';
}

export const withReportingOptions = (command: Command): Command =>
  command
    .option('--all', 'show every kernel and finding, notes too')
    .option('--baseline <file>', 'compare with a saved result; only what is new or worse counts')
    .option('--json <file>', 'also save the result')
    .option('--html <file>', 'also write a page that opens offline')
    .option('--sarif <file>', 'also write the findings for a code host')
    .option('--trace <file>', 'also write the timeline for Perfetto')
    .addOption(
      new Option('--fail-on <severity>', 'which findings make the status 1')
        .choices(['error', 'warning', 'never'])
        .default('error'),
    );

/** Shows and saves a result, and says whether its findings should fail the run. */
export type Reporter = (result: CheckResult, stream: NodeJS.WriteStream) => Promise<boolean>;

/** Checks the files to be read and written now, so that no run is wasted. */
export async function prepareReporting(options: ReportingOptions, inputs: string[], rank?: number): Promise<Reporter> {
  const baseline =
    options.baseline === undefined ? undefined : (await import('../results/saved.js')).readResult(options.baseline);
  const save = prepareOutputs(FORMATS, options, inputs, rank);
  return async (given, stream) => {
    const result = baseline ? (await import('../results/compare.js')).againstBaseline(given, baseline) : given;
    const { checkReport } = await import('../report/check-terminal.js');
    const { screenOf } = await import('../report/terminal-text.js');
    stream.write(checkReport(result, screenOf(stream), options.all));
    await save(result);
    const failing: string[] = { error: ['error'], warning: ['error', 'warning'], never: [] }[options.failOn];
    return result.findings.some((finding) => failing.includes(finding.severity) && finding.baseline !== 'known');
  };
}
