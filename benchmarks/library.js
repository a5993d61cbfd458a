// On a GPU: the library's copies beside the driver's, through the public interface, by the wall clock.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { call } from '../dist/cuda/driver.js';
import { formatBytes, formatRate, formatSeconds } from '../dist/system/format.js';
import { range, seededRandom, sum } from '../dist/system/numbers.js';
import { packageFile } from '../dist/system/package-files.js';
import {
  copySeconds,
  GIB,
  gpu,
  median,
  randomArray,
  randomBytes,
  runSuites,
  seconds,
  secondsInTurns,
  show,
  startThreads,
  times,
  waited,
} from './open-gpu.js';
import { scratch, timed } from './run-check.js';

const besideDriver = (own, rival) => [formatSeconds(own, 3), `driver ${formatSeconds(rival, 3)}`, times(rival / own)];

const hostRivals = (data, array) => [
  ['up', () => gpu.copy(array, data), () => call('cuMemcpyHtoD_v2', array.address, data, data.length)],
  ['down', () => gpu.copy(data, array), () => call('cuMemcpyDtoH_v2', data, array.address, data.length)],
];

async function host() {
  await startThreads();
  for (const bytes of [4, 2 ** 12, 2 ** 18, 2 ** 22, 2 ** 24, 2 ** 26, GIB]) {
    const [data, array, other] = [randomBytes(bytes), gpu.array('u8', [bytes]), gpu.array('u8', [bytes])];
    const rounds = bytes < 2 ** 20 ? 700 : bytes < GIB ? 15 : 2;
    for (const [name, ours, driver] of [
      ...hostRivals(data, array),
      ['on the device', () => gpu.copy(other, array), waited('cuMemcpyAsync', other.address, array.address, bytes, 0)],
    ]) {
      const [own, rival] = await secondsInTurns([ours, driver], rounds);
      show(`${formatBytes(bytes)} ${name}`, ...besideDriver(own, rival));
    }
    for (const done of [array, other]) done.dispose();
  }
}

/** Cores that have slept take longer to wake. */
async function rested() {
  await startThreads();
  const [data, array] = [randomBytes(2 ** 26), gpu.array('u8', [2 ** 26])];
  const afterPause = (work) => seconds(work, 31, () => setTimeout(10));
  for (const [name, ours, driver] of hostRivals(data, array)) {
    const [own, rival] = [await afterPause(ours), await afterPause(driver)];
    show(`64 MiB ${name}, after a pause`, ...besideDriver(own, rival));
  }
  array.dispose();
}

async function strided() {
  const program = join(scratch, 'driver-copies');
  timed('nvcc', [packageFile('benchmarks/driver-copies.cu'), '-o', program]);
  const driver = JSON.parse(timed(program, []).stdout);
  const beside = (name, own) => show(name, ...besideDriver(own, driver[name]));
  const [to, from] = [gpu.array('u8', [GIB + 16]), randomArray('u8', [GIB + 16])];
  const part = (array, start, bytes = GIB) => array.slice([[start, start + bytes]]);
  const aligned = await copySeconds(part(to, 0), part(from, 0));
  show('misaligned, over aligned', times(aligned / (await copySeconds(part(to, 3), part(from, 1)))));
  for (const row of [4, 32]) {
    const sides = range(2).map(() => randomArray('u8', [2 ** 28 / row, 2 * row]).slice([null, [0, row]]));
    beside(`rows of ${row}`, await copySeconds(...sides));
  }
  const boxes = range(2).map(() =>
    randomArray('f32', [512, 512, 512]).slice([
      [1, 511],
      [1, 511],
      [1, 31],
    ]),
  );
  beside('box', await copySeconds(...boxes));
  const [targets, sources] = [to, from].map((array) => range(10_000).map((index) => part(array, 8192 * index, 4096)));
  const many = () => {
    let done;
    for (let index = 0; index < targets.length; index++) done = gpu.copy(targets[index], sources[index]);
    return done;
  };
  // V8 takes some tens of rounds to compile the calling loop.
  beside('10,000 small', await seconds(many, 300));
}

const PERMUTES = [
  ['f32', [16384, 16384], [1, 0]],
  ['f32', [16381, 16411], [1, 0]],
  ['f16', [16384, 16384], [1, 0]],
  ['u8', [32768, 32768], [1, 0]],
  ['f64', [8192, 16384], [1, 0]],
  ['f32', [512, 512, 1024], [2, 1, 0]],
  ['f32', [512, 512, 1024], [1, 0, 2]],
  ['f32', [256, 64, 128, 128], [0, 2, 3, 1]],
  ['u8', [128, 1080, 1920, 3], [0, 3, 1, 2]],
  ['f32', [2 ** 26, 3], [1, 0]],
];

async function timePermute([type, shape, order]) {
  const source = randomArray(type, shape);
  const view = source.permute(order);
  const [target, plain] = [gpu.array(type, view.shape), gpu.array(type, shape)];
  const own = await copySeconds(target, view);
  const share = (await copySeconds(plain, source)) / own;
  show(
    `${source} (${order})`,
    formatRate((2 * source.byteLength) / own),
    `${times(share)} of a plain copy`,
    gpu.plan(target, view).why.replace(/.* in /, ''),
  );
  for (const array of [source, target, plain]) array.dispose();
  return { own, share };
}

async function permutes() {
  const ours = [];
  for (const permute of PERMUTES) ours.push((await timePermute(permute)).own);
  if (process.argv.includes('--alone')) return;
  const args = [packageFile('benchmarks/permutes.py'), JSON.stringify(PERMUTES)];
  const rivals = JSON.parse(spawnSync('python3', args, { stdio: ['ignore', 'pipe', 'inherit'] }).stdout);
  for (const [name, theirs] of Object.entries(rivals))
    show(
      `over ${name}, geometric mean`,
      times(Math.exp(sum(ours.entries(), ([at, own]) => Math.log(theirs[at] / own)) / ours.length)),
    );
}

async function random() {
  const next = seededRandom(Number(process.env.SEED ?? 3));
  const shares = [];
  while (shares.length < 50) {
    const [type, bytes] = [
      ['u8', 1],
      ['f16', 2],
      ['f32', 4],
      ['f64', 8],
    ][Math.floor(4 * next())];
    const weights = range(2 + Math.floor(4 * next())).map(() => 0.2 + next());
    const shape = weights.map((weight) =>
      Math.max(2, Math.round((2 ** 29 / bytes) ** (weight / sum(weights, (w) => w)))),
    );
    const order = shape
      .map((_, axis) => [next(), axis])
      .sort(([a], [b]) => a - b)
      .map(([, axis]) => axis);
    if (order.some((axis, at) => axis !== at)) shares.push((await timePermute([type, shape, order])).share);
  }
  show('50 random permutes, median', `${times(median(shares))} of a plain copy`);
}

async function leaks() {
  const data = new Uint8Array(2 ** 16);
  const rounds = async () => {
    for (const _ of range(10_000)) {
      const array = gpu.array('u8', [data.length]);
      await gpu.copy(array, data);
      array.dispose();
    }
    return [gpu.freeBytes, process.memoryUsage.rss()];
  };
  const [before, after] = [await rounds(), await rounds()];
  show(
    '10,000 more rounds take',
    `${before[0] - after[0]} bytes of the GPU's`,
    `${after[1] - before[1]} of the host's`,
  );
}

await runSuites({ leaks, host, rested, strided, permutes, random });
