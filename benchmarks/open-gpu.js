// What the library's benchmarks share. Times are medians by the wall clock.
import { randomFillSync } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { openDevice } from 'memlane';
import { call } from '../dist/cuda/driver.js';
import { range } from '../dist/system/numbers.js';
import { estimateOf } from '../dist/timing/statistics.js';

export const GIB = 2 ** 30;
export const gpu = await openDevice();
export const median = (samples) => estimateOf(samples).median;
export const show = (what, ...figures) => console.log(what.padEnd(44), figures.join('  '));
export const times = (ratio) => `${ratio.toFixed(2)}x`;

export async function seconds(work, rounds = 15, before = undefined) {
  const samples = [];
  for (const _ of range(rounds + 2)) {
    if (before) await before();
    const began = performance.now();
    await work();
    samples.push((performance.now() - began) / 1e3);
  }
  return median(samples.slice(2));
}

/** The host's speed drifts, so rivals take three turns each. */
export async function secondsInTurns(rivals, rounds) {
  const turns = rivals.map(() => []);
  for (const _ of range(3)) for (const [at, work] of rivals.entries()) turns[at].push(await seconds(work, rounds));
  return turns.map(median);
}

/** Several in a row, so that the wait at the end counts for little. */
export const copySeconds = async (to, from) =>
  (await seconds(() => Promise.all(range(4).map(() => gpu.copy(to, from))), 5)) / 4;

const NOISE = randomFillSync(new Uint8Array(2 ** 26));
export const randomBytes = (bytes) => Buffer.alloc(bytes, NOISE);

/** The DRAM's rate depends on the data, so sources are random. */
export function randomArray(type, shape) {
  const array = gpu.array(type, shape);
  call('cuMemcpyHtoD_v2', array.address, NOISE, Math.min(NOISE.length, array.byteLength));
  for (let done = NOISE.length; done < array.byteLength; done *= 2)
    call('cuMemcpyAsync', array.address + done, array.address, Math.min(done, array.byteLength - done), 0);
  return array;
}

export const waited =
  (...args) =>
  () => {
    call(...args);
    call('cuStreamSynchronize', 0);
  };

export async function startThreads() {
  await gpu.copy(gpu.array('u8', [2 ** 24]), new Uint8Array(2 ** 24));
  await setTimeout(1500);
}

/** Those named on the command line, or all. */
export async function runSuites(suites) {
  const named = Object.keys(suites).filter((name) => process.argv.includes(name));
  for (const name of named.length > 0 ? named : Object.keys(suites)) await suites[name]();
  await gpu.close();
}
