import { readFileSync } from 'node:fs';
import { packageFile } from '../system/package-files.js';
import { parsePtx } from './parse.js';
import type { PtxModule } from './syntax.js';

/** `name` is what errors call the file. */
export const readPtx = (path: string, name?: string): PtxModule =>
  parsePtx(new TextDecoder().decode(readFileSync(path)), name);

/** memlane's own kernels, from kernels/${file}.ptx. */
export const shippedPtx = (file: string): PtxModule => readPtx(packageFile(`kernels/${file}.ptx`));
