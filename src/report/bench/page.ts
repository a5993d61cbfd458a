import type { NamedBench } from '../../results/compare-bench.js';
import type { Sweep } from '../../results/measurement.js';
import { range } from '../../system/numbers.js';
import { chart, documentOf } from '../page/document.js';
import { html, type Markup, tableOf } from '../page/markup.js';
import { printable } from '../terminal-text.js';
import { drawSweeps, type SweepChart } from './charts.js';
import { type Comparison, captionOf, gridOf, headingOf, SCALES, sweepRows, warningsOf } from './wording.js';

function chartOf(id: string, sweep: Sweep): SweepChart {
  const { xs, series, at } = gridOf(sweep);
  const isShort = sweep.figures.every(({ value }) => value < 1e-5);
  const [scale, unit] = sweep.unit !== 's' ? SCALES[sweep.unit] : isShort ? [1e-9, 'ns'] : [1e-6, 'µs'];
  const dataOf = (name: string): (number | null)[] => xs.map((x) => (at(name, x)?.value ?? 0) / scale || null);
  return {
    id,
    axis: printable(sweep.axis),
    unit,
    xs: xs.map(printable),
    series: series.map((name) => ({ label: printable(name), data: dataOf(name) })),
  };
}

/** The first result whole, under its comparison with the others, as one file that needs no network. */
export function benchPageOf(results: NamedBench[], comparison?: Comparison): string {
  const [{ name, result }] = results as [NamedBench];
  const charts: SweepChart[] = [];
  const sweepOf = (sweep: Sweep): Markup => {
    const rows = sweepRows(sweep);
    charts.push(chartOf(`chart${charts.length}`, sweep));
    return html`<p class="caption">${captionOf(sweep)}</p>${chart(charts.at(-1)!.id, sweep.title, 240)}
<details><summary class="faint">The figures</summary>${tableOf(rows, range(rows[0]!.length).slice(1))}</details>`;
  };
  const tables = comparison &&
    comparison.differences.length > 1 && [
      tableOf(comparison.results, [4, 5]),
      html`<h2>Differences</h2>`,
      tableOf(comparison.differences, [2, 3, 4]),
    ];
  const body = html`<h1>${comparison?.summary ?? result.gpu.name}</h1>
${warningsOf(results).map((warning) => html`<article class="warning"><p>${warning}</p></article>`)}
${tables}${comparison && html`<h2>${name}</h2>`}<p class="faint">${headingOf(result)}</p>
${result.suites.map((suite) => html`<section id="${suite.name}"><h2>${suite.name}: ${suite.question}</h2><p>${suite.answer}</p>${suite.sweeps.map(sweepOf)}</section>`)}`;
  return documentOf(`bench of ${result.gpu.name}`, body, drawSweeps, charts);
}
