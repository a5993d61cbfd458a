// memlane tune, on the emulator and on a GPU, and its search on made-up times.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { runInNewContext } from 'node:vm';
import { evaluate } from '../dist/launch/parse.js';
import { range, seededRandom, sum } from '../dist/system/numbers.js';
import { search } from '../dist/tune/search.js';
import { keyOf, originalOf, parseParameters, substitute, variantsOf } from '../dist/tune/space.js';
import { file, memlane, scratch } from './support/cli.js';
import { GPU, NVCC } from './support/needs.js';
import { testFile } from './support/recorded.js';

test('parameters take lists and ranges, and the first value is the original', () => {
  const [threads, type] = parseParameters(['THREADS=96,32..256*2,1..9+4', 'T=float,double']);
  assert.deepEqual(
    [threads.original, threads.values.join(), type.values.join()],
    ['96', '1,5,9,32,64,96,128,256', 'float,double'],
  );
  for (const bad of ['A', 'A=', '1A=2', 'A=5..1', 'A=0..9*2', 'A=1;rm', 'A=1..'])
    assert.throws(() => parseParameters([bad]), /--param/);
  assert.throws(() => variantsOf(parseParameters(['A=1..400', 'B=1..400']), []), /160,000 variants/);
  assert.throws(() => variantsOf(parseParameters(['A=1,2']), ['A > 1']), /the original, A=1, does not meet/);
  assert.equal(substitute('k<N><<<N,NN>>>("N.npy", N.npy, 1N)', { N: '4' }), 'k<4><<<4,NN>>>("N.npy", N.npy, 1N)');
});

test("conditions follow C's precedence", () => {
  const random = seededRandom(1);
  const pick = (items) => items[Math.floor(random() * items.length)];
  const chain = (signs, term) =>
    range(pick([0, 1, 2])).reduce((text) => `${text} ${pick(signs.split(' '))} ${term()}`, term());
  const number = () => pick(['1', '2', '7', '12', '!3', '(4 - 4)']);
  for (const _ of range(300)) {
    const text = chain('&& ||', () => chain('< <= > >= == != + - *', () => `${number()} ${pick(['* 1', '% 5'])}`));
    assert.equal(evaluate(text), Boolean(runInNewContext(text)), text);
  }
});

test('the search finds the best of a smooth landscape with holes, from an eighth of it', () => {
  const parameters = parseParameters(['A=1..8', 'B=1..8', 'C=1..6', 'D=0,1']);
  const variants = variantsOf(parameters, []);
  const losses = range(20).map((seed) => {
    const random = seededRandom(seed);
    const ideal = { A: 1 + 7 * random(), B: 1 + 7 * random(), C: 1 + 4 * random(), D: Math.round(random()) };
    const trialOf = (variant) =>
      variant.C === '6'
        ? { variant, outcome: 'fails' }
        : {
            variant,
            outcome: 'ok',
            seconds: 1 + sum(Object.keys(ideal), (name) => 0.03 * (variant[name] - ideal[name]) ** 2),
          };
    const trials = [trialOf(originalOf(parameters))];
    const rounds = search(parameters, variants, trials);
    for (let round = rounds.next(); !round.done; round = rounds.next(trials)) trials.push(...round.value.map(trialOf));
    assert.ok(
      trials.length <= variants.length / 8 + 16 &&
        new Set(trials.map(({ variant }) => keyOf(variant))).size === trials.length,
    );
    const best = (some) => Math.min(...some.map(({ seconds = Infinity }) => seconds));
    return best(trials) / best(variants.map(trialOf));
  });
  assert.ok(losses.filter((loss) => loss > 1.03).length <= 2, `${losses}`);
});

const KERNEL = `
__global__ void twice(float *to, const float *from, int count) {
  const int own = blockIdx.x * blockDim.x + threadIdx.x, at = WAY == 0 ? own % 1024 * (count / 1024) + own / 1024 : own;
  static_assert(WAY != 2, "planted");
  if (WAY == 3 && own % 2) return;
  if (WAY == 4) to[own + (size_t(1) << 40)] = 0;
  while (WAY == 5 && *(volatile const float *)from >= 0) {}
  to[at] = 2 * from[at] + (WAY == 6 ? 1e-7f : 0);
}`;

const PROGRAM = `#include <cstdio>
#include <vector>
${KERNEL}
int main() {
  const int count = 1 << 20;
  std::vector<float> values(count, 3);
  float *to, *from;
  cudaMalloc(&to, 4 * count), cudaMalloc(&from, 4 * count), cudaMemset(to, 0, 4 * count);
  cudaMemcpy(from, values.data(), 4 * count, cudaMemcpyDefault);
  twice<<<count / 256, 256>>>(to, from, count);
  if (WAY != 7) cudaMemcpyAsync(values.data(), to, 12, cudaMemcpyDefault);
  printf("way %d took %ld ms\\n", WAY, clock());
  return cudaDeviceSynchronize();
}`;

const LAUNCH = ['--launch', 'twice<<<(1<<20)/THREADS, THREADS>>>(f32[1<<20], f32[1<<20], 1<<20)'];
let results = 0;

async function tune(args, options) {
  const json = join(scratch, `tuned${results++}.json`);
  const run = await memlane(['tune', ...args, '--json', json], options);
  const result = [0, 130].includes(run.status) ? JSON.parse(readFileSync(json, 'utf8')) : undefined;
  const outcomes = Object.fromEntries(result?.trials.map(({ variant, outcome }) => [variant.WAY, outcome]) ?? []);
  return { ...run, result, outcomes };
}

for (const [where, needs, flags] of [
  ['the emulator', NVCC, ['--emulate']],
  ['a GPU', GPU, []],
]) {
  describe(`tune, on ${where}`, needs, () => {
    test('a variant that does not build, is wrong, crashes or hangs is only a row, and a second run resumes', async () => {
      const args = [file('twice é.cu', KERNEL), ...LAUNCH, '--param', 'WAY=0..6', '--param', 'THREADS=256', ...flags];
      const { result, outcomes, stdout } = await tune([...args, '--fresh']);
      assert.deepEqual(
        Object.values(outcomes),
        ['ok', 'ok', 'does not build', 'wrong', 'fails', 'hangs', 'ok'],
        stdout,
      );
      assert.match(result.winner.variant.WAY, /[16]/);
      assert.match(result.changes[0], /gone: uncoalesced-access/);
      assert.equal(/is an estimated/.test(stdout), flags.length > 0);
      assert.equal((await tune(args)).result.resumed, 7);
    });

    test("a whole program's variants are held to its downloads", async () => {
      const { result, outcomes, stdout } = await tune([
        file('program.cu', PROGRAM),
        '--kernel',
        'twice',
        '--param',
        'WAY=0,1,3,4,7',
        '--fresh',
        ...flags,
      ]);
      assert.deepEqual(Object.values(outcomes), ['ok', 'ok', 'wrong', 'fails', 'wrong'], stdout);
      assert.deepEqual([result.winner.variant.WAY, result.compared], ['1', '1 download, bit for bit']);
    });
  });
}

test('a variant that gives the right result through a race never wins', NVCC, async () => {
  const source = `__global__ void swap(float *to, const float *from) {
    __shared__ float staged[64];
    const int at = blockIdx.x * 64 + threadIdx.x;
    staged[threadIdx.x] = from[WAY ? at : at % 512 * 512 + at / 512];
    if (!WAY) __syncthreads();
    to[at] = staged[threadIdx.x % 32];
  }`;
  const launch = 'swap<<<4096, 64>>>(f32[1<<18], f32[1<<18]=1.5)';
  const { result } = await tune([
    file('race.cu', source),
    '--launch',
    launch,
    '--param',
    'WAY=0,1',
    '--emulate',
    '--fresh',
  ]);
  assert.equal(result.winner.variant.WAY, '0');
  assert.match(result.trials[1].why, /shared-race/);
});

test('launch shapes are tuned with no compiler, within a budget, and the next run goes on', async () => {
  const launch = 'transpose<<<(256/X,256/Y),(X,Y)>>>(f32[256,256], f32[256,256], 256)';
  const args = [
    testFile('../examples/transpose.ptx'),
    '--launch',
    launch,
    '--param',
    'X=32,8',
    '--param',
    'Y=8,64',
    '--emulate',
  ];
  const first = await tune([...args, '--fresh', '--budget', '0']);
  assert.deepEqual([first.result.ended, first.result.trials.length], ['budget', 1]);
  const { result } = await tune(args);
  assert.deepEqual([result.ended, result.resumed], ['exhaustive', 1]);
  assert.match(result.trials.find(({ outcome }) => outcome === 'fails').why, /2,?048/);
});

test('a job that could not tell variants apart is refused, with the fix', NVCC, async () => {
  const refusal = async (source, ...args) => {
    const { status, stderr } = await tune([file(`refused${results}.cu`, source), '--emulate', ...args]);
    assert.equal(status, 2);
    return stderr;
  };
  const launch = [...LAUNCH, '--param', 'THREADS=256', '--param', 'WAY=1,0'];
  assert.match(await refusal(KERNEL, '--param', 'WAY=1,0'), /which kernel/);
  assert.match(await refusal(KERNEL, ...launch, '--param', 'WYA=1,2'), /nothing uses the parameter WYA/);
  assert.match(await refusal(`#define WAY 1\n${KERNEL}`, ...launch), /#ifndef WAY/);
  assert.match(await refusal(KERNEL, ...launch, '--where', 'WAY <'), /--where, column 4/);
  assert.match(
    await refusal(KERNEL.replace('to[at] = ', 'if (count < 0) to[at] = '), ...launch),
    /changes none of its buffers/,
  );
  assert.match(await refusal(PROGRAM, '--kernel', 'twice', '--param', 'WAY=7,1'), /neither downloads/);
});
