import { readFileSync } from 'node:fs';
import { MemlaneError } from '../system/errors.js';
import { ELEMENT_TYPES } from './elements.js';

const FIX = 'save it with numpy.save(path, numpy.ascontiguousarray(array))';

/** The elements of a NumPy file, as they lie in it. A complex number counts as two floats, and what has no type here as bytes. */
export function readNpy(path: string): { type: string; data: Buffer } {
  let file: Buffer;
  try {
    file = readFileSync(path);
  } catch (error) {
    throw new MemlaneError(`cannot read ${path}: ${(error as Error).message}`, 'check the path');
  }
  if (file.length < 12 || file.toString('latin1', 0, 6) !== '\x93NUMPY')
    throw new MemlaneError(`${path} is no .npy file`, FIX);
  const lengthBytes = file[6] === 1 ? 2 : 4;
  const start = 8 + lengthBytes + file.readUIntLE(8, lengthBytes);
  const header = file.toString('latin1', 8 + lengthBytes, start);
  const [, kind, size] = /'descr':\s*'[<|]([biufc])(\d+)'/.exec(header) ?? [];
  const elementBytes = Number(size);
  if (!elementBytes || /'fortran_order':\s*True/.test(header)) {
    throw new MemlaneError(`${path} does not hold little-endian numbers in C order`, FIX);
  }
  const extents = /'shape':\s*\(([^)]*)\)/.exec(header)?.[1]?.match(/\d+/g) ?? [];
  const bytes = extents.reduce((product, extent) => product * Number(extent), elementBytes);
  if (file.length - start !== bytes)
    throw new MemlaneError(`${path} should hold ${bytes} bytes of data, and has ${file.length - start}`, FIX);
  const type = kind === 'c' ? `f${4 * elementBytes}` : `${kind}${8 * elementBytes}`;
  return { type: type in ELEMENT_TYPES ? type : 'u8', data: file.subarray(start) };
}
