// Each rule has a program that raises it, and a near miss that does not.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { runOf } from '../dist/check/check.js';
import { gpuNamed } from '../dist/gpus/models.js';
import { ACCESS_COUNTS } from '../dist/results/profile.js';
import { Step } from '../dist/results/timeline.js';
import { stepsOf } from '../dist/rules/cost/schedule.js';
import { managedMigration } from '../dist/rules/program/managed-migration.js';
import { noOverlap } from '../dist/rules/program/no-overlap.js';
import { RULE_NAMES } from '../dist/rules/rules.js';
import { check, file, memlane } from './support/cli.js';
import { CUDA_12, GPU, NVCC } from './support/needs.js';
import { testFile } from './support/recorded.js';

for (const [where, needs, onGpu] of [
  ['the emulator', NVCC, false],
  ['a GPU', GPU, true],
]) {
  describe(`the rules' examples, on ${where}`, { ...needs, concurrency: onGpu ? 8 : 1 }, () => {
    for (const rule of RULE_NAMES) {
      const isOld = rule === 'repeated-query';
      const options = { onGpu, env: isOld ? { CUDA_HOME: process.env.MEMLANE_TEST_CUDA_12 } : {} };
      test(rule, isOld ? CUDA_12 : {}, async () => {
        // Digests of copies need the kernels' real results.
        const example = [
          testFile(`../examples/rules/${rule}.cu`),
          ...(onGpu || /copy|overlap/.test(rule) ? [] : ['--quick']),
        ];
        const slow = await check([...example, ...(rule === 'debug-build' ? ['--nvcc=-G'] : [])], options);
        const raises = ({ result }) =>
          result.findings.some(
            (found) => found.rule === rule && found.line && (found.severity !== 'note' || rule === 'never-launched'),
          );
        assert.ok(raises(slow), slow.stderr);
        const fixed = await check([...example, '-DFIXED'], options);
        assert.ok(!raises(fixed) && fixed.status === 0, fixed.stderr);
      });
    }
  });
}

test('explain shows the code before and after, and knows the nearest names', async () => {
  const { stdout } = await memlane(['explain', 'bank-conflict']);
  assert.match(stdout, /32 banks.*Before\n.*\[32\];.*After\n.*\[33\];.*Measured on NVIDIA/s);
  assert.match((await memlane(['explain', 'bank-conflicts'])).stderr, /nearest names are bank-conflict,/);
});

test('a comment silences one rule on one line', NVCC, async () => {
  const source = readFileSync(testFile('../examples/transpose.cu'), 'utf8');
  const commented = (comment) =>
    check([file('silenced.cu', source.replace('= value;', `= value;  // ${comment}`)), '--quick']);
  const silenced = await commented('memlane-ignore: uncoalesced-access');
  assert.deepEqual([silenced.loud, silenced.result.silenced], [[], 1]);
  const mistyped = await commented('memlane-ignore: uncoalesced');
  assert.deepEqual(mistyped.loud, ['uncoalesced-access:9']);
  assert.match(mistyped.result.notes[0], /no rule named 'uncoalesced'.*uncoalesced-access/);
});

const PATTERNS = {
  'array of 32-byte structs': ['out[i] = in[8 * i];', 256],
  'a part of its own': ['float s = 0; for (int k = 0; k < n; k++) s += in[i * n + k]; out[i] = s;', 256],
  'addresses are scattered': ['out[i] = in[(i * i * 2654435761u) >> 8];', 256],
  'blockDim.x is 2': [
    'int at = (blockIdx.x / 512 * 64 + threadIdx.y) * 1024 + blockIdx.x % 512 * 2 + threadIdx.x; out[at] = in[at];',
    '(2, 64)',
  ],
  'blockDim.x is 1, so': ['out[threadIdx.y * 4096 + blockIdx.x] = 1;', '(1, 256)'],
  'interleaved reduction': [
    'for (int s = 1; s < 8 * n; s *= 2) { int at = 2 * s * threadIdx.x; if (at < 512) out[blockIdx.x * 512 + at] += out[blockIdx.x * 512 + at + s]; __syncthreads(); }',
    256,
  ],
  'starts 4 bytes into a sector': ['for (int k = 0; k < n; k++) out[(i + k * 4096) % 65536 + 1] = k;', 256],
};

test('uncoalesced-access names the pattern', NVCC, async () => {
  for (const [cause, [body, block]] of Object.entries(PATTERNS)) {
    const source = file(
      'pattern.cu',
      `__global__ void k(const float *in, float *out, int n) { int i = blockIdx.x * blockDim.x + threadIdx.x; ${body} }`,
    );
    const { result, stderr } = await check([
      source,
      '--quick',
      '--launch',
      `k<<<4096, ${block}>>>(f32[1 << 26], f32[1 << 24], 64)`,
    ]);
    assert.ok(
      result.findings.some(({ evidence }) => evidence[0].includes(cause)),
      `${cause}: ${stderr}`,
    );
  }
});

const HARMLESS = `
__global__ void sameValue(int *out) { __shared__ int flag; flag = 7; out[threadIdx.x] = flag; }
__global__ void ignoredGarbage(int *out) {
  __shared__ volatile int tile[256];
  if (threadIdx.x < 100) tile[threadIdx.x] = 1;
  __syncthreads();
  int value = tile[threadIdx.x];
  out[threadIdx.x] = threadIdx.x < 100 ? value : 0;
}
__global__ void earlyReturn(int *out) {
  __shared__ int tile[256];
  if (threadIdx.x >= 100) { out[threadIdx.x] = 0; return; }
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = tile[99 - threadIdx.x];
}
__global__ void ownBytes(char *out) { __shared__ char tile[256]; int at = threadIdx.x % 32 * 8 + threadIdx.x / 32; tile[at] = at; __syncthreads(); out[threadIdx.x] = tile[threadIdx.x]; }
__global__ void readBack(int *out) { out[threadIdx.x]++; }
int main() {
  int *out;
  cudaMalloc(&out, 1024);
  sameValue<<<1, 256>>>(out), readBack<<<1, 256>>>(out), ignoredGarbage<<<1, 256>>>(out), earlyReturn<<<1, 256>>>(out), ownBytes<<<1, 256>>>((char *)out);
}`;

test('what only looks wrong is no error', NVCC, async () => {
  const { loud, result } = await check([file('harmless.cu', HARMLESS)]);
  assert.deepEqual([loud, result.kernels.length], [[], 5]);
});

test('a copy that counts elements in place of bytes leaves garbage, and a freed pointer is named', NVCC, async () => {
  const source = file(
    'short.cu',
    `__global__ void twice(int *values) { values[threadIdx.x] *= 2; }
__global__ void late(int *values) { *values = 1; }
int main() {
  int *values, host[256] = {};
  cudaMalloc(&values, sizeof host);
  cudaMemcpy(values, host, 256, cudaMemcpyHostToDevice);
  twice<<<1, 256>>>(values);
  cudaFree(values);
  late<<<1, 1>>>(values);
}`,
  );
  const { result } = await check([source]);
  const evidence = Object.fromEntries(result.findings.map((finding) => [finding.rule, finding.evidence.join('; ')]));
  assert.match(
    evidence['uninitialized-read'],
    /thread 64 .* offset 256 of the 1,024 bytes allocated at short.cu:5; only its first 256 bytes/,
  );
  assert.match(evidence['invalid-pointer'], /allocated at short.cu:5, and freed at short.cu:8/);
});

test('a timed kernel that has lost its loads to the compiler is named', NVCC, async () => {
  const source = file(
    'hollow.cu',
    `__global__ void count(const float *in, float *out) { float v = in[threadIdx.x]; out[threadIdx.x] = USES ? v : 1; }
int main() {
  float *values, ms;
  cudaEvent_t a, b;
  cudaMalloc(&values, 128), cudaMemset(values, 0, 128), cudaEventCreate(&a), cudaEventCreate(&b), cudaEventRecord(a);
  count<<<1, 32>>>(values, values);
  cudaEventRecord(b), cudaEventSynchronize(b), cudaEventElapsedTime(&ms, a, b);
}`,
  );
  assert.ok((await check([source, '-DUSES=0'])).loud.includes('idle-kernel:6'));
  assert.ok(!(await check([source, '-DUSES=1'])).loud.includes('idle-kernel:6'));
});

test("a timer's bytes cover the whole grid, even where one block uses up the sample", NVCC, async () => {
  const source = file(
    'rows.cu',
    `__global__ void rows(const float *in, float *out, int n) {
  int row = blockIdx.x * 256 + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += in[(size_t)row * n + k];
  out[row] = sum;
}
int main() {
  float *in, *out, ms;
  cudaEvent_t a, b;
  cudaMalloc(&in, 256 << 20), cudaMemset(in, 0, 256 << 20), cudaMalloc(&out, 1 << 15);
  cudaEventCreate(&a), cudaEventCreate(&b), cudaEventRecord(a);
  rows<<<32, 256>>>(in, out, 8192);
  cudaEventRecord(b), cudaEventSynchronize(b), cudaEventElapsedTime(&ms, a, b);
}`,
  );
  assert.equal((await check([source, '--quick'])).result.timers[0].bytes, 2 ** 28 + 2 ** 15);
});

/** Checks one kernel `k`, whose threads know their index as `i`. */
const checkKernel = (body, shape, n) =>
  check([
    file(
      'kernel.cu',
      `__global__ void k(const float *in, float *out, int n) { int i = blockIdx.x * blockDim.x + threadIdx.x; ${body} }`,
    ),
    '--quick',
    '--launch',
    `k<<<${shape}>>>(f32[1 << 24], f32[1 << 22], ${n})`,
  ]);

const rulesIn = ({ result }) => result.findings.map(({ rule }) => rule);
const findingOf = ({ result }, name) => result.findings.find(({ rule }) => rule === name);
const foldOf = (index) => `float s = 0; for (int k = 0; k < n; k++) s += in[${index}]; out[i] = s;`;

test('with a thread for each row the stride comes first, and with one for each column the grid', NVCC, async () => {
  const rows = await checkKernel(foldOf('i * n + k'), '16, 256', 4096);
  assert.equal(rulesIn(rows)[0], 'uncoalesced-access');
  assert.match(rows.result.findings[0].fix, /to a warp/);
  const columns = await checkKernel(foldOf('k * n + i'), '16, 256', 4096);
  assert.deepEqual(rulesIn(columns), ['small-grid']);
  assert.match(columns.result.findings[0].fix, /share each thread's loop/);
});

test('a lone thread is one finding, and the levels of a tree are no loop to share out', NVCC, async () => {
  const lone = await checkKernel('for (int k = 0; k < n; k++) out[k] = in[k] + 1;', '1, 1', 4096);
  assert.deepEqual(lone.loud, ['small-grid:1']);
  const tree = await checkKernel(
    '__shared__ float s[256]; s[i] = in[i]; for (int d = n / 2; d > 0; d /= 2) { __syncthreads(); if (i < d) s[i] += s[i + d]; } if (i == 0) *out = s[0];',
    '1, 256',
    256,
  );
  assert.equal(findingOf(tree, 'small-grid'), undefined);
});

test('lanes that already work side by side are not told to close ranks', NVCC, async () => {
  const fixWith = async (condition) => {
    const body = `if (${condition}) { float s = in[i]; _Pragma("unroll") for (int k = 0; k < 200; k++) s = s * s + k; out[i] = s; }`;
    return findingOf(await checkKernel(body, '4096, 256', 0), 'divergent-branch').fix;
  };
  assert.match(await fixWith('i % 32 < 8'), /already neighbours/);
  assert.match(await fixWith('i % 4 == 0'), /make the condition the same/);
});

test('threads are duplicates only if nothing depends on their y', NVCC, async () => {
  const unused = rulesIn(await checkKernel(foldOf('k * 65536 + i'), '2048, (32, 8)', 64));
  assert.ok(unused.includes('duplicate-threads') && !unused.includes('repeated-loads'), unused.join());
  const used = await checkKernel('out[i + 65536 * threadIdx.y] = in[i];', '2048, (32, 8)', 0);
  assert.equal(findingOf(used, 'duplicate-threads'), undefined);
});

test("a thread's own row of shared memory, indexed by the data, is to be transposed", NVCC, async () => {
  const body =
    '__shared__ volatile float own[256][16]; unsigned x = i; for (int k = 0; k < n; k++) own[threadIdx.x][(x = x * 1664525 + 1) >> 28] = k;';
  const { severity, fix } = findingOf(await checkKernel(body, '4096, 256', 128), 'bank-conflict');
  assert.equal(severity, 'warning');
  assert.match(fix, /^transpose 'own'/);
});

test('loads that mostly hit the cache are no stream to widen', NVCC, async () => {
  const chase = 'float s = in[i]; for (int k = 0; k < n; k++) s += in[(int)s & 63]; out[i] = s;';
  const rules = rulesIn(await checkKernel(chase, '16384, 256', 64));
  assert.ok(!rules.includes('few-bytes-in-flight'), rules.join());
});

test('local memory that is never indexed is put down to a call', NVCC, async () => {
  const source = file(
    'escapes.cu',
    `struct Pair { float a, b; };
__device__ __noinline__ void turn(volatile Pair &p) { p.a += p.b; p.b -= p.a; }
__global__ void k(float *out, int n) { Pair p = {1, 2}; for (int k = 0; k < n; k++) turn(p); out[threadIdx.x] = p.a; }`,
  );
  const found = await check([source, '--quick', '--launch', 'k<<<4096, 256>>>(f32[256], 64)']);
  assert.match(findingOf(found, 'local-memory').fix, /inline the calls/);
});

const NESTED_TIMERS = `#include <ctime>
__global__ void heavy(float *values) { values[blockIdx.x * 256 + threadIdx.x] = 1; }
__global__ void light(float *values) { *values = 2; }
int main() {
  float *values;
  cudaMalloc(&values, 64 << 20);
  heavy<<<65536, 256>>>(values), light<<<1, 1>>>(values), cudaDeviceSynchronize();
  clock_t inSteps = 0, start = clock();
  for (int step = 0; step < 5; step++) {
    light<<<1, 1>>>(values), cudaDeviceSynchronize();
    clock_t before = clock();
    heavy<<<65536, 256>>>(values), WAIT;
    inSteps += clock() - before;
    light<<<1, 1>>>(values);
  }
  return clock() - start < inSteps;
}`;

test(
  'a timer around a loop leaves the timer inside it paired, and a short last launch spoils neither',
  NVCC,
  async () => {
    const source = file('nested.cu', NESTED_TIMERS);
    const sound = await check([source, '--quick', '-DWAIT=cudaDeviceSynchronize()']);
    assert.deepEqual(
      sound.result.timers.map(({ line, passes, launches }) => [line, passes, launches]),
      [
        [11, 5, 1],
        [8, 1, 15],
      ],
    );
    assert.equal(findingOf(sound, 'unsynchronized-timer'), undefined);
    assert.ok((await check([source, '--quick', '-DWAIT=0'])).loud.includes('unsynchronized-timer:12'));
  },
);

test('allocations on several lines of a loop add up to one warning', NVCC, async () => {
  const scratchSpace = 'cudaMalloc(&scratch, 4), cudaFree(scratch);\n';
  const source = file(
    'habit.cu',
    `__global__ void fill(float4 *values) { values[blockIdx.x * 256 + threadIdx.x] = {1, 2, 3, 4}; }
int main() {
  float4 *values, *scratch;
  cudaMalloc(&values, 512 << 20);
  for (int round = 0; round < 8; round++) {
    ${scratchSpace.repeat(4)} fill<<<131072, 256>>>(values);
  }
}`,
  );
  const { result } = await check([source, '--quick']);
  const found = result.findings.filter(({ rule }) => rule === 'allocation-in-loop');
  assert.deepEqual(
    found.map(({ severity }) => severity),
    ['warning', 'note', 'note', 'note'],
  );
  assert.match(found[0].evidence.at(-1), /with 3 other lines like it/);
});

test('buffers from one helper are no leak, and a leak is no fault of a timer', NVCC, async () => {
  const source = file(
    'helper.cu',
    `__global__ void mark(float *values) { values[threadIdx.x] = 1; }
float *buffer() { float *values; cudaMallocAsync(&values, 1 << 20, 0); return values; }
int main() {
  float *values;
  for (int i = 0; i < 10; i++) values = buffer();
  for (int round = 0; round < 10; round++) mark<<<1, 32>>>(LEAKS ? buffer() : values);
  mark<<<1, 32>>>(buffer());
}`,
  );
  assert.equal(findingOf(await check([source, '-DLEAKS=0']), 'leak'), undefined);
  assert.match((await check([source, '-DLEAKS=1'])).result.verdict, /Fix first: memory grows/);
});

test('the verdict does not share out a time of which it has only a lower bound', NVCC, async () => {
  const source = file(
    'endless.cu',
    `#include <unistd.h>
__global__ void walk(unsigned *values, int n) { unsigned x = 1; for (int k = 0; k < n; k++) x = x * x + k; values[threadIdx.x] = x; }
int main() { unsigned *values; cudaMalloc(&values, 128); walk<<<1, 32>>>(values, 1 << 30); cudaDeviceSynchronize(); sleep(1); cudaFree(values); }`,
  );
  const { result } = await check([source, '--quick']);
  assert.match(result.verdict, /^The replay of walk was cut short/);
  assert.match(result.notAnalysed[0].fix, /^leave out --quick/);
});

test('managed memory larger than the GPU thrashes only if one launch reaches that much of it', () => {
  const thrashes = (reached) => {
    const [gpu, bytes] = [gpuNamed('h100'), 200 * 2 ** 30];
    const target = { id: 'all', memory: 'managed', bytes, low: 0, high: reached };
    const counts = Object.fromEntries(ACCESS_COUNTS.map((name) => [name, 1]));
    const load = { ...counts, source: { file: 'a.cu', line: 1 }, space: 'global', kind: 'load', bytes: 4, target };
    const accesses = [{ ...load, steps: { x: 4 }, stretch: 0, examples: [[0]] }];
    const kernel = { name: 'k', resources: { staticSharedBytes: 0 }, migrations: [] };
    const profile = { coverage: 'sampled', threads: 32, accesses, stretches: [], imbalance: 1 };
    const shape = { grid: [1, 1, 1], block: [32, 1, 1], dynamicSharedBytes: 0 };
    kernel.groups = [{ ...shape, kernel, site: {}, launches: 1, timedLaunches: 0, profile }];
    const allocation = new Step('allocate', 'cudaMallocManaged', {}, 0, 0);
    allocation.movement = { to: 'managed', bytes, target: 1 };
    return managedMigration({ ranOn: 'gpu', gpu, kernels: [kernel], steps: [allocation] }).length > 0;
  };
  assert.deepEqual([thrashes(2 ** 30), thrashes(200 * 2 ** 30)], [false, true]);
});

test(
  "a non-blocking stream's copy overlaps the default stream's kernel, and a blocking one's waits",
  NVCC,
  async () => {
    const source = file(
      'streams.cu',
      `__global__ void fill(int *to) { to[blockIdx.x * 256 + threadIdx.x] = 1; }
int main() {
  int *host, *first, *second;
  cudaStream_t stream;
  cudaMallocHost(&host, 1 << 26), cudaMalloc(&first, 1 << 26), cudaMalloc(&second, 1 << 26);
  cudaStreamCreateWithFlags(&stream, FLAGS);
  cudaMemcpyAsync(first, host, 1 << 26, cudaMemcpyDefault, stream);
  fill<<<1 << 16, 256>>>(second);
  cudaDeviceSynchronize();
}`,
    );
    const overlaps = async (flags) => {
      const { timeline } = (await check([source, '--quick', `-DFLAGS=${flags}`])).result;
      const [copy, kernel] = ['transfers', 'kernels'].map((name) => timeline.find(({ track }) => track === name));
      return kernel.start < copy.start + copy.seconds;
    };
    assert.deepEqual([await overlaps('cudaStreamNonBlocking'), await overlaps('0')], [true, false]);
  },
);

test('loads that only serve a virtual call get advice on the call', NVCC, async () => {
  const source = file(
    'virtual.cu',
    `struct Term { __device__ virtual float of(float x) const = 0; };
struct Scale : Term { float by = 2; __device__ float of(float x) const override { return by * x; } };
__global__ void make(Term **terms) { terms[threadIdx.x] = new Scale; }
__global__ void add(float *out, Term **terms, int count) {
  float sum = 0;
  for (int k = 0; k < count; k++) sum += terms[k]->of(threadIdx.x);
  out[blockIdx.x * 256 + threadIdx.x] = sum;
}
int main() {
  Term **terms;
  float *out;
  cudaMalloc(&terms, 64 * sizeof *terms), cudaMalloc(&out, 4 << 18);
  make<<<1, 64>>>(terms);
  add<<<1024, 256>>>(out, terms, 64);
}`,
  );
  const { result } = await check([source]);
  assert.match(result.findings.find(({ rule, line }) => rule === 'repeated-loads' && line === 6).fix, /by value/);
});

test('rounds in streams of their own are not blamed when a shared GPU runs them one by one', NVCC, async () => {
  const request = {
    targets: [testFile('../examples/rules/no-overlap.cu')],
    programArguments: [],
    includeFolders: [],
    emulate: true,
  };
  const isBlamed = async (nvccFlags) => {
    const run = await runOf({ ...request, nvccFlags, interruption: new AbortController().signal });
    let now = 1;
    for (const step of stepsOf(run).filter(({ gpuSeconds }) => gpuSeconds > 0)) {
      [step.gpuStart, step.gpuEnd] = [now, now + step.gpuSeconds];
      now = step.gpuEnd;
    }
    return noOverlap(run).length > 0;
  };
  assert.deepEqual([await isBlamed([]), await isBlamed(['-DFIXED'])], [true, false]);
});

test('garbage is found in a kernel that also reads a buffer which was filled', NVCC, async () => {
  const source = file(
    'sum.cu',
    `__global__ void add(int *sums, const int *terms) { sums[threadIdx.x] += terms[threadIdx.x]; }
int main() { int *sums, *terms; cudaMalloc(&sums, 128), cudaMalloc(&terms, 128), cudaMemset(terms, 1, 128); add<<<1, 32>>>(sums, terms); }`,
  );
  assert.deepEqual((await check([source])).loud, ['uninitialized-read:1']);
});

test("what follows from the emulator's own limits is not held against the program", NVCC, async () => {
  const source = file(
    'large.cu',
    `#include <ctime>
__global__ void mark(char *bytes) { bytes[threadIdx.x] = 1; }
int main() {
  char *bytes = nullptr;
  cudaMalloc(&bytes, 8ull << 30);
  cudaMemset(bytes, 0, 32);
  clock_t start = clock();
  mark<<<1, 32>>>(bytes), cudaDeviceSynchronize();
  return clock() < start;
}`,
  );
  const { status, loud, result } = await check([source]);
  assert.deepEqual([status, loud], [2, []]);
  assert.match(result.verdict, /^Not all of the program could be checked/);
});

test("a helper's failing call is one finding, and a program that dies early gets no clean verdict", NVCC, async () => {
  const source = file(
    'dies.cu',
    `#include <cstdlib>
__noinline__ void clear(int *value) { cudaMemset(value, 0, 4); }
int main() { int host; if (CLEARS) clear(&host), clear(&host); abort(); }`,
  );
  const { result } = await check([source, '-DCLEARS=1']);
  assert.deepEqual(
    result.findings.map(({ line, evidence }) => [line, evidence[0].slice(0, 7)]),
    [[2, '2 calls']],
  );
  file('dies.cu', '#include <cstdlib>\nint main() { cudaFree(0); abort(); }');
  assert.match((await check([source])).result.verdict, /^SIGABRT ended the program/);
});

test('coalescing is never said to beat the memory, where all the bytes are in use', NVCC, async () => {
  const body = 'out[i] = in[4 * i] * in[4 * i + 1] + in[4 * i + 2] * in[4 * i + 3];';
  const { result } = await checkKernel(body, '16384, 256', 0);
  const fixedSeconds =
    result.kernels[0].estimatedSeconds - (findingOf({ result }, 'uncoalesced-access')?.secondsLost ?? 0);
  assert.ok(fixedSeconds > (20 * 16384 * 256) / gpuNamed('h100').memoryBytesPerSecond, `${fixedSeconds}`);
});

test('the fix for a stride depends on which of its bytes are used', NVCC, async () => {
  const fixFor = async (body, shape = '4096, 256') =>
    findingOf(await checkKernel(body, shape, 0), 'uncoalesced-access').fix;
  assert.match(await fixFor('out[2 * i] = 1; out[2 * i + 1] = 2;'), /uses all 8 bytes, so move them 8 at a time/);
  assert.match(await fixFor('out[4 * i] = 1;'), /only the bytes in use/);
  assert.match(
    await fixFor('out[i * 256 + 2 * (blockIdx.y * 8 + threadIdx.y)] = 1;', '(512, 16), (32, 8)'),
    /^swap the axes/,
  );
});

test('one habit on many lines of a kernel adds up, and the report says it once', NVCC, async () => {
  const stores = (count) =>
    Array.from({ length: count }, (_, k) => `out[i * 64 + ${(k * 29) % 64}] = ${k};\n`).join('');
  const spread = await checkKernel(stores(12), '256, 256', 0);
  assert.equal(spread.loud.length, 1);
  assert.match(spread.result.findings[0].evidence.at(-1), /with 11 other lines like it/);
  const { loud, stderr } = await checkKernel(stores(3), '256, 256', 0);
  assert.deepEqual([loud.length, stderr.match(/help:/g).length, stderr.match(/--> also/g).length], [3, 1, 2]);
});

test('advice on one contended address starts from what the kernel already does', NVCC, async () => {
  const fixWith = async (condition) =>
    findingOf(await checkKernel(`if (${condition}) atomicAdd(out, in[i]);`, '65536, 128', 0), 'atomic-contention').fix;
  assert.match(await fixWith('true'), /^sum within each warp/);
  assert.match(await fixWith('i % 32 == 0'), /^each warp already/);
  assert.match(await fixWith('threadIdx.x == 0'), /^each block already/);
});

test("a launch too long to replay is estimated from the length of the emulator's run", NVCC, async () => {
  const source = file(
    'long.cu',
    '__global__ void walk(unsigned *out, int n) { unsigned x = threadIdx.x; for (int k = 0; k < n; k++) x = x * x + k; out[threadIdx.x] = x; }',
  );
  const kernelOf = async (n) => (await check([source, '--launch', `walk<<<1, 32>>>(u32[32], ${n})`])).result.kernels[0];
  const [whole, cut] = [await kernelOf(1e6), await kernelOf(2e7)];
  assert.deepEqual([whole.counts, cut.counts, cut.isLowerBound], ['exact', 'partial', undefined]);
  assert.ok(Math.abs(cut.estimatedSeconds / whole.estimatedSeconds / 20 - 1) < 0.02);
});

test('a long chain of arithmetic on halves compiles', NVCC, async () => {
  const source = file(
    'chain.cu',
    `#include <cuda_fp16.h>
#include <cstdio>
__global__ void chain(half2 *values) {
  half2 x = values[threadIdx.x], one = __float2half2_rn(1);
#pragma unroll
  for (int k = 0; k < 600; k++) x = __hfma2(x, one, one);
  if (threadIdx.x == 0) printf("%g", __low2float(x));
}
int main() { half2 *values; cudaMalloc(&values, 128), cudaMemset(values, 0, 128); chain<<<1, 32>>>(values); cudaDeviceSynchronize(); }`,
  );
  assert.equal((await check([source])).stdout, '600');
});

test('a race names threads of two warps, even where the writer read the word last', NVCC, async () => {
  const body = `__shared__ volatile float s; if (i == 0) s = 1; __syncthreads();
float v = s; if (i >= 32) out[i] = v; else { for (int k = 0; k < n; k++) v += in[k];
if (i == 0) s = v; }`;
  const [reader, writer] = findingOf(await checkKernel(body, '1, 256', 1), 'shared-race').evidence[0].match(
    /(?<=thread )\d+/g,
  );
  assert.ok(reader >= 32 && writer < 32, `${reader} ${writer}`);
});

test('scattered accesses and local tables get the advice that fits them', NVCC, async () => {
  const fixOf = async (body, rule) => findingOf(await checkKernel(body, '4096, 256', 64), rule).fix;
  const scatter = (statement) =>
    `float s = 0; unsigned x = i; for (int k = 0; k < n; k++) x = x * x * 2654435761u + i, ${statement}; out[i] = s;`;
  assert.match(await fixOf(scatter('s += in[x >> 20]'), 'uncoalesced-access'), /within 16 KiB/);
  assert.match(await fixOf(scatter('atomicAdd(out + (x >> 10), 1)'), 'uncoalesced-access'), /as in a histogram/);
  const table = 'float t[64]; _Pragma("unroll") for (int k = 0; k < 64; k++) t[k] = k * n; out[i] = t[(i * 7) % n];';
  assert.match(await fixOf(table, 'local-memory'), /declare it __device__ const.*index it only with constants/);
});

test('under --quick, a launch that is sized by an earlier result raises no error', NVCC, async () => {
  const source = file(
    'counted.cu',
    `__global__ void count(int *total) { *total = 1; }
#define FETCH cudaMemcpy(&blocks, total, 4, cudaMemcpyDeviceToHost)
int main() {
  int *total, blocks = 0;
  ALLOCATE(&total, 4), cudaMemset(total, 0, 4);
  count<<<1, FIRST>>>(total), cudaDeviceSynchronize();
  READ;
  count<<<blocks, 1>>>(total);
}`,
  );
  const errorsWith = async (allocate, read, first = 1) => {
    const { result } = await check([source, '--quick', `-DALLOCATE=${allocate}`, `-DREAD=${read}`, `-DFIRST=${first}`]);
    return result.findings.filter(({ severity }) => severity === 'error').map(({ line }) => line);
  };
  assert.deepEqual(await errorsWith('cudaMallocManaged', 'blocks=*total'), []);
  assert.deepEqual(await errorsWith('cudaMalloc', 'FETCH', 2048), [6]);
});

test("a timer that a stream's callback stops is not blamed", NVCC, async () => {
  const source = file(
    'called.cu',
    `#include <ctime>
__global__ void fill(int *values) { values[blockIdx.x * 256 + threadIdx.x] = 1; }
#define LATER cudaLaunchHostFunc(0, stop, &spent)
void stop(void *spent) { *(clock_t *)spent += clock(); }
int main() {
  int *values;
  clock_t spent = 0;
  cudaMalloc(&values, 64 << 20), fill<<<1, 1>>>(values), cudaDeviceSynchronize();
  for (int round = 0; round < 4; round++) spent -= clock(), fill<<<65536, 256>>>(values), STOP;
  cudaDeviceSynchronize();
}`,
  );
  const isBlamed = async (stop) =>
    rulesIn(await check([source, '--quick', `-DSTOP=${stop}`])).includes('unsynchronized-timer');
  assert.deepEqual([await isBlamed('LATER'), await isBlamed('stop(&spent)')], [false, true]);
});

test('a failed launch that the program saw is a note only if the kernel then ran', NVCC, async () => {
  const source = file(
    'tries.cu',
    `__global__ void mark() {}
int main() {
  mark<<<1, 2048>>>();
  if (cudaGetLastError() && RETRIES) mark<<<1, 1024>>>();
}`,
  );
  assert.deepEqual((await check([source, '-DRETRIES=1'])).loud, []);
  assert.deepEqual((await check([source, '-DRETRIES=0'])).loud, ['failed-launch:3']);
});
