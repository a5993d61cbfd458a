// Writes the results in docs/bench.md from docs/bench/h100.json. With --charts it also draws their pictures, in Chromium.
import { readFileSync } from 'node:fs';
import { benchPageOf } from '../dist/report/bench/page.js';
import { captionOf, headingOf } from '../dist/report/bench/wording.js';
import { findProgram } from '../dist/system/programs.js';
import { wrapped, writeGenerated } from './generated.js';

const CHARTED = {
  host: 'up',
  copy: 'width',
  stride: 'device',
  shared: 'size',
  cache: 'latency',
  volume: 'sampling',
  matmul: 'feeding',
  overhead: 'memory',
};

const result = JSON.parse(readFileSync('docs/bench/h100.json', 'utf8'));
const chartedIn = ({ name, sweeps }) => sweeps.find((sweep) => sweep.name === CHARTED[name]);

const sections = result.suites.map((suite) =>
  [
    `### ${suite.name}`,
    wrapped(`**${suite.question}** ${suite.answer}`),
    `![${captionOf(chartedIn(suite))}](bench/${suite.name}.png)`,
    wrapped(`The suite's sweeps:`),
    suite.sweeps.map(({ title }) => `- ${title}${title === chartedIn(suite).title ? ' (the chart)' : ''}`).join('\n'),
  ].join('\n\n'),
);
const [written] = /^[\s\S]*?<!-- Generated.*\n/.exec(readFileSync('docs/bench.md', 'utf8'));
const opening = `${headingOf(result)} \`memlane report docs/bench/h100.json\` shows every figure, and \`--html FILE\` every chart.`;
writeGenerated(
  'docs/bench.md',
  `${written}\n## An H100's results\n\n${[wrapped(opening), ...sections].join('\n\n')}\n`,
);

if (process.argv.includes('--charts')) {
  const { chromium } = await import('playwright-core');
  const browser = await chromium.launch({ executablePath: findProgram('chromium') });
  const page = await browser.newPage({ viewport: { width: 860, height: 600 } });
  await page.setContent(benchPageOf([{ name: 'h100', result }]));
  for (const suite of result.suites) {
    const canvas = page.locator(`#${suite.name} canvas`).nth(suite.sweeps.indexOf(chartedIn(suite)));
    await canvas.screenshot({ path: `docs/bench/${suite.name}.png` });
  }
  await browser.close();
}
