import { Command } from 'commander';
import { screenOf } from '../../report/terminal-text.js';
import type { BenchResult } from '../../results/measurement.js';
import { MemlaneError } from '../../system/errors.js';
import { BENCH_FORMATS } from '../bench-reporting.js';
import { prepareOutputs } from '../outputs.js';
import { prepareReporting, type ReportingOptions, withReportingOptions } from '../reporting.js';

const EXAMPLES = `
Examples:
  memlane report result.json --html report.html
  memlane report after.json --baseline before.json
  memlane report result.rank*.json          a job's ranks as one
  memlane report node*.json                 which nodes' benches stand out`;

type Options = ReportingOptions & { csv?: string };

function refuseFormats(options: Options, formats: (keyof Options)[], results: string): void {
  const asked = formats.find((format) => options[format] !== undefined);
  if (asked) throw new MemlaneError(`--${asked} is not for ${results}`, `leave out --${asked}`);
}

async function reportBenches(first: BenchResult, files: string[], options: Options): Promise<void> {
  const names = options.baseline === undefined ? files : [options.baseline, ...files];
  refuseFormats(options, ['sarif', 'trace'], 'results of bench');
  if (names.length > 1) refuseFormats(options, ['json'], 'several results of bench');
  const save = prepareOutputs(BENCH_FORMATS, options, files);
  const { readSaved } = await import('../../results/saved.js');
  const { differencesOf } = await import('../../results/compare-bench.js');
  const { benchHeading, benchWarnings, comparisonReport, suiteReport } = await import('../../report/bench/terminal.js');
  const { comparisonOf, warningsOf } = await import('../../report/bench/wording.js');
  const results = names.map((name) => {
    const result = name === files[0] ? first : readSaved(name);
    if ('suites' in result) return { name, result };
    throw new MemlaneError(`${name} is a result of memlane check, among those of bench`, 'give results of one kind');
  });
  const [screen, hasBaseline, { result }] = [screenOf(process.stdout), names !== files, results[0]!];
  const comparison =
    results.length > 1 ? comparisonOf(results, differencesOf(results, hasBaseline), hasBaseline) : undefined;
  const text = comparison
    ? comparisonReport(comparison, screen, options.all)
    : benchHeading(result, screen) + result.suites.map((suite) => suiteReport(suite, screen)).join('');
  process.stdout.write(text + benchWarnings(warningsOf(results), screen));
  await save({ results, comparison });
}

async function run(files: string[], options: Options): Promise<void> {
  const { readResult, readSaved } = await import('../../results/saved.js');
  const first = readSaved(files[0]!);
  if ('suites' in first) return reportBenches(first, files, options);
  refuseFormats(options, ['csv'], 'results of check');
  const report = await prepareReporting(options, files);
  const { mergeResults } = await import('../../results/compare.js');
  const results = [first, ...files.slice(1).map(readResult)];
  for (const [index, { rank }] of results.entries()) {
    const same = results.findIndex((other) => other.rank === rank);
    if (rank !== undefined && same < index) {
      throw new MemlaneError(
        `${files[same]} and ${files[index]} are both from rank ${rank}`,
        'merge the results of one job; to compare two runs, name the earlier with --baseline',
      );
    }
  }
  process.exitCode = (await report(mergeResults(results), process.stdout)) ? 1 : 0;
}

export const reportCommand = (): Command =>
  withReportingOptions(new Command('report'))
    .description('show, merge or compare saved results')
    .argument('<files...>', 'results of check, which are merged, or of bench, which are compared')
    .option('--csv <file>', "also write a row for each of bench's figures")
    .addHelpText('after', EXAMPLES)
    .action(run);
