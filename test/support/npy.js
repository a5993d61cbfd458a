/** A NumPy file of one axis. */
export function npy(descr, values) {
  const header = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${values.length},), }`.padEnd(117);
  return Buffer.concat([Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header}\n`, 'latin1'), Buffer.from(values.buffer)]);
}
