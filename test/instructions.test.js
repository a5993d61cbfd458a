// Holds the emulator to what an H100 computed for each instruction, and to PTX's definitions where nothing is recorded.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { DriverDevice } from '../dist/device/driver-device.js';
import { EmulatedDevice } from '../dist/device/emulated-device.js';
import { gpuNamed } from '../dist/gpus/models.js';
import { parsePtx } from '../dist/ptx/parse.js';
import { groupBy } from '../dist/system/collections.js';
import { range } from '../dist/system/numbers.js';
import { agrees, inputsOf, runInstruction, THREADS } from './support/instruction-runner.js';
import { INSTRUCTIONS } from './support/instruction-table.js';
import { GPU } from './support/needs.js';
import { recordedResults } from './support/recorded.js';

const recorded = recordedResults();
const emulator = new EmulatedDevice(gpuNamed('h100'));
after(() => emulator.close());

async function disagreements(device, instructions, options) {
  const found = [];
  for (const instruction of instructions) {
    const [got, wanted] = [await runInstruction(device, instruction, options), recorded(instruction.name)];
    const hex = (...values) => values.map((bits) => bits.toString(16)).join(', ');
    const wrong = inputsOf(instruction).flatMap((inputs, at) =>
      agrees(instruction, got[at], wanted[at]) || instruction.inputsOk?.(...inputs) === false
        ? []
        : `(${hex(...inputs)}) gave ${hex(got[at])}, not ${hex(wanted[at])}`,
    );
    if (wrong.length > 0) found.push(`${instruction.name}: ${wrong.length} wrong, first ${wrong[0]}`);
  }
  return found;
}

for (const [opcode, instructions] of groupBy(INSTRUCTIONS, ({ name }) => /^\w+/.exec(name)[0])) {
  test(`${opcode}, four lanes at a time and one by one`, async () => {
    assert.deepEqual(await disagreements(emulator, instructions), []);
    assert.deepEqual(await disagreements(emulator, instructions, { laneByLane: true }), []);
  });
}

test('a GPU still gives the recorded answers', GPU, async () => {
  const device = new DriverDevice();
  assert.deepEqual(await disagreements(device, INSTRUCTIONS), []);
  await device.close();
});

/** Checks `d` in every thread, after code that may use `lane`, `x`, `y`, `p` and `q`. */
async function assertComputes(code, wantedIn, result = 'b32') {
  const declared = `.reg .b32 lane, x, y; .reg .pred p, q; mov.u32 lane, %laneid; ${code}`;
  const wanted = range(THREADS).map((thread) => BigInt(wantedIn(thread % 32)));
  for (const laneByLane of [false, true]) {
    const got = await runInstruction(emulator, { name: '', result, inputs: [], code: declared }, { laneByLane });
    assert.deepEqual(got, wanted);
  }
}

test('an instruction that overwrites its own guard still writes its second result', () =>
  assertComputes(
    'setp.lt.u32 p, lane, 16; setp.ne.u32 q, lane, lane; @p setp.gt.u32 p|q, lane, 7; selp.b32 d, 1, 0, q;',
    (lane) => lane <= 7,
  ));

test('lanes that shuffle from two branches both get their values, though one branch shuffles again', () =>
  assertComputes(
    `add.u32 x, lane, 100; setp.lt.u32 p, lane, 16; @p bra low;
     shfl.sync.bfly.b32 y, x, 16, 31, -1; shfl.sync.bfly.b32 d, y, 1, 31, 0xffff0000; bra done;
     low: shfl.sync.bfly.b32 y, x, 16, 31, -1; shfl.sync.bfly.b32 d, y, 1, 31, 0xffff; done:`,
    (lane) => 100 + (lane ^ 17),
  ));

test('each half of a warp waits for its own members, in whichever order the branches run', async () => {
  const shuffle = 'shfl.sync.bfly.b32 d, x, 8, 31, y; bra done;';
  for (const order of ['abc', 'acb', 'bac', 'bca', 'cab', 'cba']) {
    const [first, second] = [...order].map((name) => ({ a: 0x00ff00ff, b: 0x0000ff00, c: 0xff000000 })[name]);
    const branchIf = (lanes, label) =>
      `shr.u32 d, ${lanes}, lane; and.b32 d, d, 1; setp.ne.u32 p, d, 0; @p bra ${label};`;
    await assertComputes(
      `add.u32 x, lane, 100; setp.lt.u32 p, lane, 16; selp.b32 y, 0xffff, 0xffff0000, p;
       ${branchIf(first, 'one')} ${branchIf(second, 'two')} ${shuffle} one: ${shuffle} two: ${shuffle} done:`,
      (lane) => 100 + (lane ^ 8),
    );
  }
});

test('lanes go on once the members that they wait for have exited, even while others poll', () =>
  assertComputes(
    `and.b32 x, sharedCell, -256; st.shared.b32 [x], 0; bar.warp.sync -1; setp.lt.u32 p, lane, 8; @p bra first;
     setp.lt.u32 p, lane, 16; @p bra second;
     mov.b32 y, 0; again: ld.volatile.shared.b32 d, [x]; add.u32 y, y, 1; setp.eq.u32 p, d, 0;
     setp.lt.and.u32 p, y, 1000, p; @p bra again; bra done;
     second: st.global.b64 [at], 7; exit;
     first: bar.warp.sync 0xffff; mov.b32 d, 7; st.volatile.shared.b32 [x], d; done:`,
    () => 7,
  ));

test('halves are added to a single at its precision', async () => {
  const halves = '.reg .b16 h, g; mov.b16 h, 0x3e00; mov.b16 g, 0x3fc0; cvt.rn.f32.u32 x, lane;';
  const bitsOf = (value) => new Uint32Array(Float32Array.of(value).buffer)[0];
  await assertComputes(`${halves} add.f32.f16 d, h, x;`, (lane) => bitsOf(1.5 + lane));
  await assertComputes(`${halves} sub.sat.f32.bf16 d, g, x;`, (lane) => bitsOf([1, 0.5][lane] ?? 0));
  await assertComputes(`${halves} fma.rn.f32.f16 d, h, h, x;`, (lane) => bitsOf(2.25 + lane));
  await assertComputes(`${halves} fma.rp.f32.bf16 d, g, g, 0f00000001;`, () => bitsOf(2.25) + 1);
});

test('packed singles are computed each on its own', async () => {
  const pair = 'cvt.rn.f32.u32 x, lane; mov.b32 y, 0f3FC00000; mov.b64 d, {x, y};';
  const bitsOf = (low, high) => new BigUint64Array(Float32Array.of(low, high).buffer)[0];
  await assertComputes(`${pair} add.rn.f32x2 d, d, d;`, (lane) => bitsOf(2 * lane, 3), 'b64');
  await assertComputes(`${pair} fma.rz.ftz.f32x2 d, d, d, d;`, (lane) => bitsOf(lane * lane + lane, 3.75), 'b64');
});

test('an instruction of an unknown type is refused only when a thread reaches it', async () => {
  await assertComputes(
    'mov.b32 d, 1; setp.gt.u32 p, lane, 99; @p bra never; bra done; never: add.s8x4 d, x, y; done:',
    () => 1,
  );
});

test('short rows of an initial value run together, as they do in ptxas', () => {
  const { address } = emulator.load(parsePtx('.version 8.0 .global .s32 a[3][2] = {{1}, {2, 3}};')).variable('a');
  const words = new Int32Array(6);
  emulator.read(address, words);
  assert.deepEqual([...words], [1, 2, 3, 0, 0, 0]);
});
