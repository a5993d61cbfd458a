import { statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { type BuildRequest, type Built, buildProgram, buildPtx, isBuildInput } from '../cuda/build.js';
import { findGpu } from '../cuda/driver.js';
import type { Gpu } from '../gpus/models.js';
import { LARGEST_PTX_BYTES } from '../ptx/parse.js';
import { cached, digest } from '../system/cache.js';
import { MemlaneError } from '../system/errors.js';
import { findProgram } from '../system/programs.js';
import { modelOf } from './measured-gpu.js';

/** From what the user names to a program or to PTX, and where that will run. */

export interface TargetRequest {
  /** Source files, or one PTX file, or one program. */
  targets: string[];
  includeFolders: string[];
  nvccFlags: string[];
  emulate?: boolean;
  /** A name, a saved bench, or a model. */
  gpu?: string | Gpu;
  interruption: AbortSignal;
}

export interface Place {
  gpu: Gpu;
  isEmulated: boolean;
  notes: string[];
}

export async function placeOf({ emulate, gpu }: Pick<TargetRequest, 'emulate' | 'gpu'>): Promise<Place> {
  const modelled = typeof gpu === 'object' ? { gpu, notes: [] } : await modelOf(gpu ?? 'h100');
  const real = emulate || gpu ? undefined : findGpu();
  return { ...modelled, gpu: real ?? modelled.gpu, isEmulated: !real };
}

function requireFile(path: string): number {
  const status = statSync(path, { throwIfNoEntry: false });
  if (!status?.isFile())
    throw new MemlaneError(
      status ? `${path} is not a file` : `there is no file ${path}`,
      'give CUDA source files, a .ptx file or a built program',
    );
  return status.size;
}

function buildRequestOf(request: TargetRequest, { gpu, isEmulated }: Place, sources = request.targets): BuildRequest {
  request.targets.forEach(requireFile);
  const { includeFolders, nvccFlags: flags, interruption: signal } = request;
  return { sources, includeFolders, flags, capability: gpu.capability, needsMachineCode: !isEmulated, signal };
}

const asItIs = (path: string): Built => ({ path, repairs: [], inputs: [resolve(path)] });

export async function programOf(request: TargetRequest, place: Place): Promise<Built> {
  const { targets } = request;
  const [first = '', ...others] = targets;
  if (targets.every(isBuildInput)) return buildProgram(buildRequestOf(request, place));
  if (/\.(ptx|cuh)$/.test(first))
    throw new MemlaneError(
      `${first} has no main()`,
      "name the kernel to run, as with --launch 'scale<<<4096, 256>>>(f32[1048576], 2.0)'",
    );
  if (others.length > 0)
    throw new MemlaneError(
      `${targets.find((target) => !isBuildInput(target))} is no source file`,
      "put a program's own arguments after --",
    );
  const path = findProgram(first) ?? findProgram(`./${first}`);
  if (path) return asItIs(path);
  requireFile(first);
  throw new MemlaneError(
    `${first} is neither CUDA source nor executable`,
    'name source files .cu or .cpp; run a script through its interpreter: memlane check python -- script.py',
  );
}

export async function ptxOf(request: TargetRequest, place: Place, kernel: string): Promise<Built> {
  const [target = '', ...others] = request.targets;
  if (others.length > 0 || !/\.(cu|cuh|ptx)$/.test(target))
    throw new MemlaneError('--launch needs one .cu, .cuh or .ptx file', 'name only the file that holds the kernel');
  if (requireFile(target) > LARGEST_PTX_BYTES)
    throw new MemlaneError(`${target} is larger than the limit of 256 MiB`, 'compile only the kernel to be checked');
  if (target.endsWith('.ptx')) return asItIs(target);
  if (!kernel.includes('<')) return buildPtx(buildRequestOf(request, place));
  // A template has no code until something uses it.
  const user = `#include "${resolve(target)}"\nconst void *memlaneKernel = (const void *)${kernel};\n`;
  const folder = await cached(`template-${digest(user)}`, (into) => writeFileSync(join(into, 'launch.cu'), user));
  return buildPtx(buildRequestOf(request, place, [join(folder, 'launch.cu')]));
}
