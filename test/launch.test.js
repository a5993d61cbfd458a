import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { parseLaunch } from '../dist/launch/parse.js';
import { check, file } from './support/cli.js';
import { assertResultOrMessage, mutationsOf, SEEDED } from './support/fuzz.js';
import { NVCC } from './support/needs.js';
import { npy } from './support/npy.js';

test('shapes may be spelled as in C++, with arithmetic', () => {
  const { kernel, grid, block, dynamicSharedBytes } = parseLaunch(
    ' ns::k<A<int>, 2><<<dim3((1 << 20) / 256, 2), {8, 4, 2}, 4 * (3 + 1)>>>( );',
  );
  assert.deepEqual([kernel, grid, block, dynamicSharedBytes], ['ns::k<A<int>, 2>', [4096, 2, 1], [8, 4, 2], 16]);
});

test('any text gives a launch, or a message with its column', () => {
  const sample = 'k<float><<<(4, 2), 1 << 5, 64>>>(f32[8, 2]=random(0, 3), {1, f64(2.5e1), u8[3]=7}, -0x10, "a b.npy")';
  assert.equal(parseLaunch(sample).args.length, 4);
  fc.assert(
    fc.property(mutationsOf(sample), (text) => assertResultOrMessage(() => parseLaunch(text), /column \d+/)),
    SEEDED,
  );
  assert.throws(() => parseLaunch(`k<<<1, 1>>>(${'{'.repeat(1000)})`), /nested more than/);
});

test('a template gets its buffers, scalars, struct and dynamic shared memory', NVCC, async () => {
  const source = file(
    'show.cu',
    `#include <cstdio>
#include <cuda_fp16.h>
struct Options { char tag; double scale; const float *table; int count; };
template <class T, int N> __global__ void show(const T *zeros, const int *loaded, const int *random, Options o, float x, __half h, long big) {
  extern __shared__ int staged[];
  staged[9] = loaded[2];
  printf("%d %g %d %d %d %g %g %d %g %g %ld", N, zeros[3], staged[9], random[0] >= 5 && random[0] < 9, o.tag, o.scale, o.table[1], o.count, x, float(h), big);
}\n`,
  );
  file('some values.npy', npy('<i4', Int32Array.of(4, 5, 6)));
  const launch =
    'show<double, 3><<<1, 1, 40>>>(f64[4], "some values.npy", i32[2]=random(5, 9), {i8(-2), f64(0.5), f32[2]=1.5, 7}, 2, 0.25, 1 << 40)';
  const { stdout, stderr, status } = await check([source, '--launch', launch]);
  assert.deepEqual([stdout, status], ['3 0 6 1 -2 0.5 1.5 7 2 0.25 1099511627776', 0], stderr);
  const short = await check([source, '--launch', launch.replace('f64[4]', 'f64[3]')]);
  assert.match(short.result.findings[0].evidence[0], /offset 24 of f64\[3\]/);
});
