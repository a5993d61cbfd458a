// The library's errors, lifetimes and kernels.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { before, test } from 'node:test';
import { DisposedError, ElementTypeError, OutOfMemoryError, openDevice, ShapeError } from 'memlane';
import { isError, onBothDevices } from './support/library.js';
import { NVCC } from './support/needs.js';
import { testFile } from './support/recorded.js';

onBothDevices('the library', (on) => {
  const { emulate } = on;
  let gpu;
  before(() => {
    gpu = on.gpu;
  });

  test('bad copies name both sides, write nothing and leave the device usable', async () => {
    const [a, gone, detached] = [gpu.array('f32', [2, 3]), gpu.array('f32', [2, 3]), new Float32Array(6)];
    await gpu.fill(a, 1.5);
    gone[Symbol.dispose]();
    structuredClone(detached.buffer, { transfer: [detached.buffer] });
    await assert.rejects(gpu.copy(a, gpu.array('f32', [3, 2])), isError(ShapeError, /f32\[3, 2\] to f32\[2, 3\]/));
    await assert.rejects(gpu.copy(a, new Float32Array(5)), isError(ShapeError, /Float32Array of 5 to f32\[2, 3\]/));
    await assert.rejects(gpu.copy(a, new Int32Array(6)), isError(ElementTypeError, /Int32Array of 6 to f32/));
    await assert.rejects(gpu.copy(a, [1, 2]), ElementTypeError);
    await assert.rejects(gpu.copy(a, gone.slice([])), isError(DisposedError, /source has been disposed/));
    await assert.rejects(gpu.copy(detached, a), isError(DisposedError, /destination has a detached buffer/));
    await assert.rejects(gpu.fill(gpu.array('u8', [1]), 256), ElementTypeError);
    await assert.rejects(gpu.copy(a, new Float32Array(6), { signal: AbortSignal.abort() }), { name: 'AbortError' });
    assert.throws(() => gpu.array('u8', [2 ** 44]), isError(OutOfMemoryError, /16 TiB.*are free/));
    assert.throws(() => gpu.hostArray('u8', [2 ** 44]), OutOfMemoryError);
    assert.throws(() => gpu.array('f33', [1]), ElementTypeError);
    assert.throws(() => gpu.array('f32', [-1]), ShapeError);
    assert.throws(() => gpu.array('f32', [4n, Number.NaN]), isError(ShapeError, /\[4n, NaN\] is no shape/));
    assert.throws(() => a.slice([[0, 3]]), ShapeError);
    assert.throws(() => a.slice([[0n, 1n]]), ShapeError);
    assert.throws(() => a.permute([0, 0]), ShapeError);
    const got = new Float32Array(6);
    await gpu.copy(got, a);
    assert.deepEqual([...got], Array(6).fill(1.5));
  });

  test('half-precision fills keep NaN and the sign of zero', async () => {
    const bitsOf = async (type, value) => {
      const array = gpu.hostArray(type, [1]);
      await gpu.fill(array, value);
      return array.data[0];
    };
    assert.ok((await bitsOf('f16', Number.NaN)) > 0x7c00 && (await bitsOf('bf16', Number.NaN)) > 0x7f80);
    assert.deepEqual([await bitsOf('f16', -0), await bitsOf('bf16', -2)], [0x8000, 0xc000]);
  });

  test('memory comes back at once where no work is waiting, and its data is then refused', async () => {
    for (let round = 0; round < 8; round++) gpu.array('u8', [2 ** 30]).dispose();
    const host = gpu.hostArray('u8', [4]);
    host.dispose();
    assert.throws(() => host.data, DisposedError);
    await assert.rejects(gpu.launch('name', { grid: 1, block: 1 }), /takes a kernel/);
    await assert.rejects(gpu.waitFor(), /takes an event/);
  });

  test('a buffer that is detached while its copy waits is refused', async () => {
    const data = new Uint8Array(8);
    const copying = gpu.copy(gpu.array('u8', [8]), data);
    structuredClone(data.buffer, { transfer: [data.buffer] });
    await assert.rejects(copying, DisposedError);
  });

  test('a long copy lets the event loop run, and can be stopped', async () => {
    const [array, stop] = [gpu.array('u8', [2 ** 28]), new AbortController()];
    setImmediate(() => stop.abort());
    await assert.rejects(gpu.copy(array, new Uint8Array(2 ** 28), { signal: stop.signal }), { name: 'AbortError' });
    array.dispose();
  });

  // A GPU's free memory also changes with other processes, so there benchmarks/library.js looks.
  test('rounds of allocate, copy and dispose leak no device memory', { skip: !emulate }, async () => {
    const data = new Uint8Array(2 ** 16);
    const round = async () => {
      const array = gpu.array('u8', [data.length]);
      const copying = gpu.copy(array, data);
      array.dispose();
      await copying;
    };
    await round();
    const before = gpu.freeBytes;
    for (let count = 0; count < 10_000; count++) await round();
    assert.equal(gpu.freeBytes, before);
  });

  test('kernels from PTX run in order across streams, and read mapped memory', async () => {
    const transpose = gpu.load(readFileSync(testFile('../examples/transpose.ptx'), 'utf8')).kernel('transpose');
    const [host, turned, other] = [gpu.hostArray('f32', [32, 32]), gpu.array('f32', [32, 32]), gpu.stream()];
    host.data.set(host.data.map((_, at) => at));
    assert.deepEqual(
      [host, turned].map((array) => gpu.plan(array, new Float32Array(1024)).usesTemporary),
      [true, false],
    );
    const shape = { grid: [1, 4], block: [32, 8] };
    const start = gpu.record();
    gpu.launch(transpose, shape, host, turned, 32);
    const end = gpu.record();
    other.waitFor(end);
    await other.copy(host, turned);
    assert.deepEqual([...host.data.subarray(0, 3)], [0, 32, 64]);
    assert.ok((await end.secondsSince(start)) > 0);
    await assert.rejects(gpu.launch(transpose, shape, host, turned), /takes 3 arguments, not 2/);
    await assert.rejects(
      gpu.launch(transpose, shape, host, gpu.array('i32', [4]), 32),
      /argument 2 is float\*, not i32\[4\]/,
    );
    await assert.rejects(gpu.launch(transpose, shape, host, turned, 1.5), /no 32-bit integer/);
    await assert.rejects(gpu.launch(transpose, { grid: 1, block: 2048 }, host, turned, 32), ShapeError);
  });

  test('CUDA C++ compiles, and its errors are shown', NVCC, async () => {
    const module = await gpu.compile('__global__ void scale(float *v, float by) { v[threadIdx.x] *= by; }');
    const [array, values] = [gpu.array('f32', [2]), Float32Array.of(1, 2)];
    gpu.copy(array, values);
    gpu.launch(module.kernel('scale'), { grid: 1, block: 2 }, array, 3);
    await gpu.copy(values, array);
    assert.deepEqual([...values], [3, 6]);
    await assert.rejects(gpu.compile('__global__ void k() { nope(); }'), /"nope" is undefined/);
  });

  test('an argument that would reach a kernel as something else is refused', NVCC, async () => {
    const module = await gpu.compile('__global__ void k(float **, const long long *, int, unsigned) {}');
    const good = [gpu.array('u64', [1]), gpu.array('i64', [1]), -(2 ** 31), 2 ** 32 - 1];
    const launch = (args, shape = { grid: 1, block: 1 }) => gpu.launch(module.kernel('k'), shape, ...args);
    await launch(good);
    for (const [at, bad] of [
      [0, new BigUint64Array(1)],
      [1, gpu.array('i32', [2])],
      [2, 2 ** 31],
      [2, -(2 ** 31) - 1],
      [3, 2 ** 32],
      [3, true],
    ])
      await assert.rejects(launch(good.with(at, bad)), isError(ElementTypeError, /an array of the device/));
    for (const shape of [null, { grid: 1n, block: 1 }, { grid: 1, block: 1, sharedBytes: 2 ** 20 }])
      await assert.rejects(launch(good, shape), ShapeError);
  });

  test('close waits for the work, and then refuses more', async () => {
    const own = await openDevice({ emulate });
    const [array, got] = [own.array('u8', [4]), new Uint8Array(4)];
    await assert.rejects(gpu.copy(got, array), /another device/);
    own.fill(array, 9);
    own.copy(got, array);
    await own.close();
    assert.deepEqual([...got], [9, 9, 9, 9]);
    await assert.rejects(own.copy(got, array), DisposedError);
    array.dispose();
  });

  test('an idle device does not keep Node alive', () => {
    const script = `const gpu = await (await import('memlane')).openDevice({ emulate: ${emulate} });
        const array = gpu.array('u8', [2 ** 24]);
        await gpu.fill(array, 1);
        await gpu.copy(new Uint8Array(2 ** 24), array);
        console.log('done')`;
    const run = spawnSync(process.execPath, ['--input-type=module', '-e', script], {
      cwd: testFile('..'),
      timeout: 60_000,
    });
    assert.deepEqual([run.status, `${run.stdout}${run.stderr}`], [0, 'done\n']);
  });
});
