// Runs each of the library's kernels at a size that fills a GPU, for `memlane check` to look at.
import { openDevice } from 'memlane';

const gpu = await openDevice();

function filled(type, shape) {
  const array = gpu.array(type, shape);
  gpu.fill(array, 1);
  return array;
}

async function copy(make, from) {
  const to = make(from.type, from.shape);
  await gpu.copy(to, from);
  if (to.layout) await gpu.copy(from, to);
  for (const side of [to, from]) side.dispose();
}

const array = (...args) => gpu.array(...args);
for (const type of ['u8', 'u16', 'u32', 'u64']) {
  await copy(array, filled(type, [8192, 8192]).permute([1, 0]));
  await copy(array, filled(type, [8191, 8193]).permute([1, 0]));
  await copy(array, filled(type, [65536, 1025]).slice([null, [0, 1023]]));
  for (const layout of ['tiled', 'morton', 'hilbert'])
    for (const width of [512, 509])
      await copy((...args) => gpu.field(...args, layout), filled(type, [256, 512, width]));
}
await copy(array, filled('u32', [2048, 2048, 4]).permute([1, 0, 2]));
await copy(array, filled('u8', [2 ** 27]).slice([[1, 2 ** 27]]));
for (const width of [512, 510, 511]) await copy((...args) => gpu.volume(...args), filled('f32', [256, 256, width]));
for (const Real of [Float32Array, Float64Array]) {
  const [a, c] = [new Real(2 ** 24).fill(1), new Real(2 ** 24)];
  await gpu.matmul({ a, b: a, c, m: 4096, n: 4096, k: 4096, budgetBytes: 400 * 2 ** 20 });
}
await gpu.close();
