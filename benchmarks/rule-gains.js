// On a GPU: times each rule's example before and after its fix, for `memlane explain`, beside memlane's estimate.
// With rules named, the others keep their figures.
import { readFileSync, writeFileSync } from 'node:fs';
import { RULE_NAMES } from '../dist/rules/rules.js';
import { formatSeconds } from '../dist/system/format.js';
import { sum } from '../dist/system/numbers.js';
import { packageFile } from '../dist/system/package-files.js';
import { kernelSeconds, runCheck } from './run-check.js';

const cudaSeconds = ({ time }) => time.kernels + time.transfers + time.otherCalls;

// Both versions of a copy's example pin alike or once, and that time varies far more than the copies' does.
const gpuSeconds = ({ time }) => time.kernels + time.transfers;

const path = packageFile('examples/rules/gains.json');
const named = RULE_NAMES.filter((rule) => process.argv.includes(rule));
const gains = named.length > 0 ? JSON.parse(readFileSync(path, 'utf8')) : { gpu: '', seconds: {} };
for (const rule of named.length > 0 ? named : RULE_NAMES) {
  const example = packageFile(`examples/rules/${rule}.cu`);
  const slow = runCheck([example, ...(rule === 'debug-build' ? ['--nvcc=-G'] : [])]).result;
  const findings = slow.findings.filter((finding) => finding.rule === rule);
  if (!findings.some(({ secondsLost }) => secondsLost)) continue;
  const seconds = [slow, runCheck([example, '-DFIXED']).result].map(
    findings[0].shareOfKernel ? kernelSeconds : /cop(y|ies)|overlap/.test(rule) ? gpuSeconds : cudaSeconds,
  );
  gains.gpu ||= slow.gpu.name;
  if (gains.gpu !== slow.gpu.name) throw new Error(`the other figures are from ${gains.gpu}: name no rule`);
  gains.seconds[rule] = seconds.map((time) => Number(time.toPrecision(3)));
  const estimate = sum(findings, ({ secondsLost }) => secondsLost);
  console.log(
    `${rule}: gained ${formatSeconds(seconds[0] - seconds[1])} of ${formatSeconds(seconds[0])}, estimated ${formatSeconds(estimate)}`,
  );
}
writeFileSync(path, `${JSON.stringify(gains, null, 2)}\n`);
