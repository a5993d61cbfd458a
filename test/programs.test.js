// Whole programs on the emulator, against what they printed on an H100.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { check } from './support/cli.js';
import { CUDA_12, GPU, NVCC } from './support/needs.js';
import { RECORDED_RUNS, recordedOutputs, testFile } from './support/recorded.js';

const recorded = recordedOutputs();

/** Signed normalized integers are blended to within two of their 32,767 steps. */
function assertSameTexels(lines, expected) {
  assert.equal(lines.length, expected.length);
  for (const [index, line] of lines.entries()) {
    if (!line.includes(', 1 bytes, mode 1, filtered 1')) assert.equal(line, expected[index]);
    const [ours, theirs] = [line, expected[index]].map((text) => text.split(': ').at(-1).split(' ').map(Number));
    assert.ok(
      ours.every((value, at) => Math.abs(value - theirs[at]) < 2 / 32767),
      line,
    );
  }
}

const FOUND = {
  null: 'invalid-pointer:6',
  host: 'invalid-pointer:6',
  misaligned: 'misaligned-access:6',
  overrun: 'out-of-bounds:6',
  assert: 'failed-launch:7',
  trap: 'failed-launch:8',
};

for (const [where, needs, onGpu] of [
  ['the emulator', NVCC, false],
  ['a GPU', GPU, true],
]) {
  describe(`on ${where}`, { ...needs, concurrency: onGpu }, () => {
    for (const [name, how] of RECORDED_RUNS) {
      const title = how ? `${name} ${how}` : name;
      test(`${title} prints what it prints without memlane`, async () => {
        const { stdout, result, loud } = await check([testFile(`programs/${name}.cu`), '--', how ?? ''], { onGpu });
        // The recording is of an H100, from which an H200 differs in its cache alone.
        const lines = (result.gpu.name.includes('H200') ? stdout.replace('L2 62914560', 'L2 52428800') : stdout).split(
          '\n',
        );
        (name === 'textures' ? assertSameTexels : assert.deepEqual)(lines, recorded[title]);
        assert.deepEqual(
          result.notAnalysed.filter(({ isFailure }) => isFailure),
          [],
        );
        if (how) assert.deepEqual(loud, [FOUND[how]]);
        else if (name !== 'runtime')
          assert.deepEqual(
            result.findings.filter(({ severity }) => severity === 'error'),
            [],
          );
      });
    }

    test("conversions of fp8 agree with the toolkit's host code", async () => {
      const { stdout, status } = await check([testFile('programs/fp8.cu')], { onGpu });
      assert.deepEqual([stdout, status], ['0\n0\n', 0]);
    });

    test("memlane's own kernels are right when called from C++, and quiet", async () => {
      const { stdout, result } = await check([testFile('programs/headers.cu'), '--nvcc=-O2'], { onGpu });
      assert.equal(
        stdout,
        'copy 0\nshifted 0\nrows 0\ntranspose 0\nbatch 0\nstaged 0\nbricks 0\nsurface 0\nmatmul 0\n',
      );
      assert.deepEqual(
        result.findings.filter(({ kernel, severity }) => kernel && severity !== 'note'),
        [],
      );
    });

    test('the examples that findings point to print what they say, and have no errors', async () => {
      for (const [name, lines] of Object.entries({ 'surface-write': 1, samplers: 6, pipeline: 1 })) {
        const path = testFile(`../examples/${name}.cu`);
        const { stdout, result } = await check([path], { onGpu });
        assert.equal(stdout, `${/printf.*\/\/ (.*)/.exec(readFileSync(path, 'utf8'))[1]}\n`.repeat(lines));
        assert.deepEqual(
          result.findings.filter(({ rule, severity }) => severity === 'error' || /copy|overlap/.test(rule)),
          [],
        );
      }
    });

    test('Thrust and CUB are right, and quiet', async () => {
      const { stdout, loud } = await check([testFile('programs/libraries.cu')], { onGpu });
      assert.equal(stdout, 'reduce 1\nsort 1\nscan 1\n');
      // Its downloads are pageable, and what they cost on a GPU depends on how busy the host is.
      assert.deepEqual(
        loud.filter((found) => !onGpu || !found.startsWith('pageable-copy')),
        [],
      );
    });
  });
}

test("the library's kernels are quiet at every word size, on a GPU", GPU, async () => {
  const { result } = await check([process.execPath, '--', testFile('programs/library-kernels.js')], { onGpu: true });
  assert.ok(result.kernels.length >= 20);
  assert.deepEqual(
    result.findings.filter(({ kernel, severity }) => kernel && severity !== 'note'),
    [],
  );
});

test('per-thread default streams', NVCC, async () => {
  const { stdout } = await check([testFile('programs/runtime.cu'), '--nvcc=--default-stream per-thread']);
  assert.deepEqual(stdout.split('\n'), recorded.runtime);
});

for (const flags of ['-G', '-rdc=true']) {
  test(`device code built with ${flags}`, NVCC, async () => {
    const { stdout } = await check([testFile('programs/kernels.cu'), `--nvcc=${flags}`]);
    // Without optimization the compiler fuses fewer multiplications and additions, so the last digits differ.
    const comparable = (lines) => lines.filter((line) => flags !== '-G' || !line.startsWith('mathematics'));
    assert.deepEqual(comparable(stdout.split('\n')), comparable(recorded.kernels));
  });
}

describe('with CUDA 12', CUDA_12, () => {
  const env = { CUDA_HOME: process.env.MEMLANE_TEST_CUDA_12 };
  for (const name of ['runtime', 'kernels']) {
    test(`${name} prints the same, but for the error of an impossible shape`, async () => {
      const { stdout } = await check([testFile(`programs/${name}.cu`)], { env });
      assert.deepEqual(stdout.replaceAll('InvalidConfiguration', 'InvalidValue').split('\n'), recorded[name]);
    });
  }
});
