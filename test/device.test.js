// One contract, held by the emulator and by a real GPU.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { DriverDevice } from '../dist/device/driver-device.js';
import { EmulatedDevice } from '../dist/device/emulated-device.js';
import { gpuNamed } from '../dist/gpus/models.js';
import { parsePtx } from '../dist/ptx/parse.js';
import { MemlaneError } from '../dist/system/errors.js';
import { GPU } from './support/needs.js';

const PTX = `.version 8.0
.target sm_75
.address_size 64
.visible .global .align 4 .u32 bias = 1000;
.visible .entry scale(.param .u32 factor, .param .u64 values) {
  .reg .b32 %r<6>; .reg .b64 %at;
  ld.param.u32 %r0, [factor]; ld.param.u64 %at, [values];
  mov.u32 %r1, %ctaid.x; mov.u32 %r2, %ntid.x; mov.u32 %r3, %tid.x;
  mad.lo.u32 %r1, %r1, %r2, %r3; mad.wide.u32 %at, %r1, 4, %at;
  ld.u32 %r4, [%at]; ld.global.u32 %r5, [bias];
  mad.lo.u32 %r4, %r4, %r0, %r5; st.u32 [%at], %r4;
  ret;
}`;

const COUNT = 1 << 16;
const shapeOf = (blocks, threads) => ({ grid: [blocks, 1, 1], block: [threads, 1, 1], dynamicSharedBytes: 0 });
const argumentsOf = (factor, address) => new Uint8Array(BigUint64Array.of(BigInt(factor), address).buffer);
const numbers = Uint32Array.from({ length: COUNT }, (_, index) => index);

function contract(open) {
  let device;
  before(() => {
    device = open();
  });
  after(() => device.close());

  const uploaded = () => {
    const address = device.allocate(numbers.byteLength);
    device.write(address, numbers);
    return address;
  };
  const downloaded = (address) => {
    const values = new Uint32Array(COUNT);
    device.read(address, values);
    return values;
  };

  test('copies and fills at any offset', async () => {
    const address = uploaded();
    device.copy(address + 3n, address + 1001n, 70);
    device.fill(address + 9n, 0xab, 5);
    await device.synchronize();
    const expected = Buffer.from(numbers.slice().buffer).copyWithin(3, 1001, 1071).fill(0xab, 9, 14);
    assert.deepEqual(Buffer.from(downloaded(address).buffer), expected);
    device.free(address);
  });

  test("runs a kernel with its arguments and its module's variables", async () => {
    const [module, address] = [device.load(parsePtx(PTX)), uploaded()];
    assert.equal(module.variable('bias').bytes, 4);
    device.launch(module.kernel('scale'), shapeOf(COUNT / 128, 128), argumentsOf(3, address));
    await device.synchronize();
    device.write(module.variable('bias').address, Uint32Array.of(1));
    device.launch(module.kernel('scale'), shapeOf(COUNT / 64, 64), argumentsOf(2, address));
    await device.synchronize();
    assert.deepEqual(
      downloaded(address),
      numbers.map((value) => (3 * value + 1000) * 2 + 1),
    );
  });

  test('orders streams by events, and times them', async () => {
    const [kernel, from, to] = [device.load(parsePtx(PTX)).kernel('scale'), uploaded(), device.allocate(4 * COUNT)];
    const [first, second, start, end] = [
      device.createStream(),
      device.createStream(),
      device.createEvent(),
      device.createEvent(),
    ];
    device.record(start, first);
    device.launch(kernel, shapeOf(COUNT / 256, 256), argumentsOf(5, from), first);
    device.record(end, first);
    device.waitFor(end, second);
    device.copy(to, from, 4 * COUNT, second);
    await device.synchronize(second);
    assert.deepEqual(
      downloaded(to),
      numbers.map((value) => 5 * value + 1000),
    );
    assert.ok(device.secondsBetween(start, end) > 0);
  });

  test('refuses what it cannot do, and stays usable', () => {
    const [module, address] = [device.load(parsePtx(PTX)), uploaded()];
    assert.throws(() => device.allocate(2 ** 45), MemlaneError);
    assert.throws(() => device.free(address + 4n), MemlaneError);
    assert.throws(() => device.write(address + 4n, numbers), MemlaneError);
    assert.throws(() => module.kernel('absent'), MemlaneError);
    assert.throws(() => device.launch(module.kernel('scale'), shapeOf(1, 2048), argumentsOf(1, address)), MemlaneError);
    assert.deepEqual(downloaded(address), numbers);
  });

  // Last, since nothing works after it.
  test("reports a kernel's crash when it is waited for", async () => {
    device.launch(device.load(parsePtx(PTX)).kernel('scale'), shapeOf(1, 32), argumentsOf(1, 0n));
    await assert.rejects(device.synchronize(), MemlaneError);
  });
}

describe('the emulator as a device', () => contract(() => new EmulatedDevice(gpuNamed('h100'))));
describe('a GPU as a device', GPU, () => contract(() => new DriverDevice()));
