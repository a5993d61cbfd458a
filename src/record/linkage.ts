import { closeSync, openSync, readSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { findRuntimeFile } from '../cuda/toolkit.js';
import { addGap, type Run } from '../results/run.js';
import { MemlaneError } from '../system/errors.js';
import { findProgram, runTool } from '../system/programs.js';

export const SHARED_RUNTIME_FIX =
  'rebuild it with the shared runtime: set NVCC_APPEND_FLAGS="-cudart shared -lineinfo -g" for make, or pass -DCMAKE_CUDA_RUNTIME_LIBRARY=Shared to CMake; or give memlane the source files';

const RUNTIME_MAJORS = [12, 13];
const CLOSED_LIBRARIES = 'cu(?:blas|fft|rand|sparse|solver|dnn)|nccl|npp';
const CLOSED_FIX = 'run it on a GPU, or check its kernels one at a time with --launch';

export interface Linkage {
  /** The versions of the runtime that the program, or those that it starts, may load. */
  majors: number[];
  /** Those that the program itself imports. */
  calls: string[];
}

const callsAmong = (symbols: string[]): string[] =>
  symbols.map((name) => name.replace(/(_v2)?(_pt(ds|sz))?$/, '')).filter((name) => !/^__cuda(Push|Pop)/.test(name));

/** Every call of the installed runtime. A program's libraries and children may make any of them. */
export async function installedCalls(major: number): Promise<string[]> {
  const [readelf, library] = [findProgram('readelf'), await findRuntimeFile(major)];
  if (!readelf || !library) return [];
  const { stdout } = await runTool(readelf, ['-W', '--dyn-syms', library]);
  return callsAmong(stdout.match(/\b(__)?cuda\w+(?=@@libcudart)/g) ?? []);
}

function isElf(path: string): boolean {
  const [file, start] = [openSync(path, 'r'), Buffer.alloc(4)];
  readSync(file, start);
  closeSync(file);
  return start.toString('latin1') === '\x7fELF';
}

/** How a program reaches CUDA. Throws if that is in a way that only a GPU can serve. */
export async function linkageOf(path: string): Promise<Linkage> {
  const readelf = findProgram('readelf');
  if (!readelf || !isElf(path)) return { majors: RUNTIME_MAJORS, calls: [] };
  const { stdout } = await runTool(readelf, ['-W', '--section-headers', '--dyn-syms', path]);
  const imports = [...stdout.matchAll(/ UND (\w+)(?:@(\S+))?/g)];
  const runtime = imports.filter(([, , version]) => version?.startsWith('libcudart.so.'));
  if (runtime.length === 0 && stdout.includes('.nvFatBinSegment')) {
    throw new MemlaneError(
      `${path} has the CUDA runtime linked in statically, and that needs a GPU`,
      SHARED_RUNTIME_FIX,
    );
  }
  const isClosed = new RegExp(`^(${CLOSED_LIBRARIES}|cu(Init|LaunchKernel)$)`);
  const closed = imports.find(([, name]) => isClosed.test(name!));
  if (closed) throw new MemlaneError(`${path} calls ${closed[1]}, from a library that needs a GPU`, CLOSED_FIX);
  const majors = [...new Set(runtime.map(([, , version]) => Number(version!.split('.')[2])))];
  const other = majors.find((major) => !RUNTIME_MAJORS.includes(major));
  if (other)
    throw new MemlaneError(
      `${path} was built with CUDA ${other}`,
      `rebuild it with CUDA ${RUNTIME_MAJORS.join(' or ')}`,
    );
  const calls = callsAmong(runtime.map(([, name]) => name!));
  return { majors: majors.length > 0 ? majors : RUNTIME_MAJORS, calls };
}

/** A program's own libraries and its children may call what it does not import itself. */
export async function noteClosedLibraries(run: Run, pid: number): Promise<void> {
  // The process may just have been killed.
  const maps = await readFile(`/proc/${pid}/maps`, 'latin1').catch(() => '');
  for (const [, name] of maps.matchAll(new RegExp(`/(lib(?:${CLOSED_LIBRARIES}))\\w*\\.so`, 'g')))
    addGap(run, { message: `any work of ${name}, which is loaded but needs a GPU`, fix: CLOSED_FIX, isFailure: false });
}
