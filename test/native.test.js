// The agent runs only on a GPU, but it can be built anywhere.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { scratch } from './support/cli.js';
import { CUDA_12, NVCC, OTHER_CXX } from './support/needs.js';
import { testFile } from './support/recorded.js';

const BUILD = `console.log(await (await import(${JSON.stringify(testFile('../dist/record/native-pieces.js'))})).buildAgent())`;

for (const [version, needs, env] of [
  ['the default toolkit', NVCC, {}],
  ['CUDA 12', CUDA_12, { CUDA_HOME: process.env.MEMLANE_TEST_CUDA_12 }],
  ['another compiler', OTHER_CXX, { CXX: process.env.MEMLANE_TEST_CXX }],
]) {
  test(`the agent builds with ${version}, and exports its entry point`, needs, () => {
    const agent = execFileSync(process.execPath, ['--input-type=module', '-e', BUILD], {
      env: { ...process.env, ...env },
      encoding: 'utf8',
    });
    assert.match(
      execFileSync('nm', ['-D', '--defined-only', agent.trim()], { encoding: 'utf8' }),
      / T InitializeInjection/,
    );
  });
}

test('the committed PTX is accepted by an older toolkit, for Turing', CUDA_12, () => {
  const kernels = readdirSync(testFile('../kernels'), { recursive: true }).filter((name) => name.endsWith('.ptx'));
  for (const path of [...kernels.map((name) => `kernels/${name}`), 'examples/transpose.ptx']) {
    const args = [
      `-arch=sm_${path.includes('async') ? 80 : 75}`,
      '-v',
      testFile(`../${path}`),
      '-o',
      join(scratch, 'old.cubin'),
    ];
    assert.doesNotThrow(() => execFileSync(`${process.env.MEMLANE_TEST_CUDA_12}/bin/ptxas`, args, { stdio: 'pipe' }));
  }
});

test("the emulator's workers load no addon as they start, so they can be ended at any time", () => {
  const imports = ['runner', 'machine', 'address-space'].map(
    (name) => `await import('./dist/emulator/run/${name}.js');`,
  );
  const script = `${imports.join('')} console.log(process.report.getReport().sharedObjects.join())`;
  const loaded = execFileSync(process.execPath, ['--input-type=module', '-e', script], { cwd: testFile('..') });
  assert.doesNotMatch(`${loaded}`, /koffi/);
});
