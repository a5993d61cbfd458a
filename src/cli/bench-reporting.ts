import type { Comparison } from '../report/bench/wording.js';
import type { NamedBench } from '../results/compare-bench.js';
import { jsonOf } from './outputs.js';

interface Benches {
  results: NamedBench[];
  comparison?: Comparison;
}

/** What `bench` and `report` can write of bench's results. */
export const BENCH_FORMATS = {
  json: ({ results }: Benches) => jsonOf(results[0]!.result),
  csv: async ({ results }: Benches) => (await import('../report/bench/csv.js')).csvOf(results),
  html: async ({ results, comparison }: Benches) =>
    (await import('../report/bench/page.js')).benchPageOf(results, comparison),
};
