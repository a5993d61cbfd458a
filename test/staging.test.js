// The threads that stage ordinary host memory, on a mock of the driver, and how they cut a copy.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'node:test';
import { chunkBytesAt, MOST_CHUNK_BYTES, partOf } from '../dist/move/staging-chunks.js';
import { product, range, seededRandom } from '../dist/system/numbers.js';
import { scratch } from './support/cli.js';
import { needsProgram } from './support/needs.js';
import { testFile } from './support/recorded.js';

test('copies at once both ways are whole, also after an abort or a failure', needsProgram('g++'), () => {
  const driver = join(scratch, 'libcuda.so.1');
  execFileSync('g++', [
    '-std=c++17',
    '-shared',
    '-fPIC',
    '-pthread',
    '-Wl,-z,nodelete',
    testFile('programs/mock-link.cpp'),
    '-o',
    driver,
  ]);
  const printed = (rounds, more) =>
    execFileSync(process.execPath, [testFile('programs/staging.js'), rounds], {
      env: { ...process.env, LD_LIBRARY_PATH: scratch, ...more },
      encoding: 'utf8',
    });
  const stopped = 'AbortError | cuMemcpyAsync failed: no such address (MOCK)\n'.repeat(2);
  assert.equal(printed('8'), `${stopped}true true\n`);
  assert.equal(printed('3', { IS_SHARED: '1' }), `${stopped}true false\n`, 'no kernels where they would wait');
});

test('the chunks of a staged box fit their slots, and hold its rows once and in order', () => {
  for (const seed of range(200)) {
    const random = seededRandom(seed);
    const size = [2 ** 21, 2000, 40].map((most) => Math.ceil(most ** random()));
    const [device, bytes] = [{ corner: { origin: [4, 5, 6] }, size }, product(size)];
    let [start, nextRow] = [0, 0];
    while (start < bytes) {
      const count = chunkBytesAt({ device, bytes, start: 0, isUpload: seed % 2 === 0 }, start);
      const part = partOf(device, start, count);
      const [x, y, z] = part.corner.origin;
      assert.ok(count > 0 && count <= MOST_CHUNK_BYTES && y - 5 + part.size[1] <= size[1], `seed ${seed}`);
      assert.deepEqual([x, (z - 6) * size[1] + y - 5, product(part.size)], [4, nextRow, count], `seed ${seed}`);
      start += count;
      nextRow += part.size[1] * part.size[2];
    }
    assert.equal(nextRow, size[1] * size[2]);
  }
});
