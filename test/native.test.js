// The agent traces only on a GPU, but it can be built anywhere, and run on a mock of the driver.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { test } from 'node:test';
import { requireCupti } from '../dist/cuda/toolkit.js';
import { gpuNamed } from '../dist/gpus/models.js';
import { recordOnGpu } from '../dist/record/on-gpu.js';
import { record } from '../dist/record/record.js';
import { file, scratch } from './support/cli.js';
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

const storing = (stride) => `.version 8.0
.target sm_75
.address_size 64
.visible .entry store(.param .u64 to) {
  .reg .b64 at; .reg .b32 thread;
  ld.param.u64 at, [to]; mov.u32 thread, %tid.x; mad.wide.u32 at, thread, ${stride}, at;
  st.global.u32 [at], thread;
  ret;
}`;

test(
  'the agent follows modules that share a handle, pitched memory, a callback and a fork, on a mock driver',
  NVCC,
  async () => {
    const [driver, path] = [join(scratch, 'libcuda.so.1'), join(scratch, 'on-mock')];
    const includes = (await requireCupti()).includes.map((folder) => `-I${folder}`);
    const source = testFile('programs/mock-driver.cpp');
    execFileSync('g++', [
      '-std=c++17',
      '-shared',
      '-fPIC',
      '-Wl,-soname,libcuda.so.1',
      ...includes,
      source,
      '-o',
      driver,
    ]);
    execFileSync('g++', [driver, `-Wl,-rpath,${scratch}`, '-Wl,--disable-new-dtags', '-ldl', '-o', path]);
    const args = [storing(16), relative('.', file('wide.ptx', storing(32)))];
    const run = await record('gpu', gpuNamed('h100'), { isWanted: () => true }, (into, log) =>
      recordOnGpu({ path, args, interruption: new AbortController().signal }, into, log),
    );
    assert.deepEqual([run.exit, run.gaps, run.failures, run.mistakes], [{ status: 0 }, [], [], []]);
    assert.deepEqual(
      run.kernels.map(({ name, groups: [{ launches, timedLaunches, profile }] }) => [
        name,
        launches,
        timedLaunches,
        profile?.accesses[0].sectors,
      ]),
      [
        ['store', 5, 5, 16],
        ['store', 1, 1, 32],
        ['unannounced', 1, 1, undefined],
      ],
    );
    assert.equal(run.steps.find(({ kind }) => kind === 'allocate').movement.bytes, 2 ** 20);
  },
);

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
