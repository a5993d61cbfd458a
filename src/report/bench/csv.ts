import { stringify } from 'csv-stringify/sync';
import type { NamedBench } from '../../results/compare-bench.js';

const COLUMNS = [
  'result',
  'host',
  'gpu',
  'driver',
  'suite',
  'sweep',
  'series',
  'x',
  'value',
  'unit',
  'noise',
  'samples',
  'share',
];

/** One row for each figure. */
export function csvOf(results: NamedBench[]): string {
  const rows = results.flatMap(({ name, result: { host, gpu, driver, suites } }) =>
    suites.flatMap(({ name: suite, sweeps }) =>
      sweeps.flatMap(({ name: sweep, unit, figures }) =>
        figures.map((figure) => ({ result: name, host, gpu: gpu.name, driver, suite, sweep, unit, ...figure })),
      ),
    ),
  );
  return stringify(rows, { header: true, columns: COLUMNS, escape_formulas: true });
}
