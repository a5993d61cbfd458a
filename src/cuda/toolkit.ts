import { existsSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { once } from '../system/collections.js';
import { MemlaneError } from '../system/errors.js';
import { findProgram, runTool } from '../system/programs.js';

/** Finding the CUDA toolkit's programs and files, and the host compiler. */

const GET_TOOLKIT =
  'install the CUDA toolkit (no GPU is needed: `conda install -c conda-forge cuda-nvcc` will do), or set CUDA_HOME to it';

export const findNvcc = once((): string | undefined => {
  const home = process.env.CUDA_HOME || process.env.CUDA_PATH;
  return home ? findProgram(join(home, 'bin/nvcc')) : (findProgram('nvcc') ?? findProgram('/usr/local/cuda/bin/nvcc'));
});

export function requireNvcc(purpose = 'to build CUDA source'): string {
  const nvcc = findNvcc();
  if (!nvcc) throw new MemlaneError(`nvcc was not found, and it is needed ${purpose}`, GET_TOOLKIT);
  return nvcc;
}

/** The `nvcc` on the path may be a script that starts the real one, so it is asked where its toolkit is. */
const toolkitFolders = once(async (): Promise<string[]> => {
  const nvcc = findNvcc();
  if (!nvcc) return [];
  const { stderr } = await runTool(nvcc, ['--dryrun', '-E', '-x', 'cu', '/dev/null']);
  const reported = ['_HERE_', 'TOP'].map((name) => new RegExp(`^#\\$ ${name}=(.*)`, 'm').exec(stderr)?.[1]);
  const [here = dirname(nvcc), top] = reported;
  return [...new Set([resolve(here, '..'), resolve(top ?? here), resolve(nvcc, '../..')])];
});

async function findInToolkit(folders: string[], file: string): Promise<string | undefined> {
  const roots = (await toolkitFolders()).flatMap((root) => [
    root,
    join(root, 'extras/CUPTI'),
    join(root, 'targets/x86_64-linux'),
  ]);
  return roots.flatMap((root) => folders.map((folder) => join(root, folder, file))).find(existsSync);
}

export const findPtxas = (): Promise<string | undefined> => findInToolkit(['bin'], 'ptxas');

export const findToolkitLibrary = (name: string): Promise<string | undefined> =>
  findInToolkit(['lib64', 'lib', 'lib/x86_64-linux-gnu'], name);

export async function requireCupti(): Promise<{ includes: string[]; library: string }> {
  const headers = await Promise.all(['cupti.h', 'cuda.h'].map((name) => findInToolkit(['include'], name)));
  const library = await findToolkitLibrary('libcupti.so');
  if (!library || headers.includes(undefined)) {
    throw new MemlaneError(
      "CUPTI, the toolkit's tracing library, was not found, and it is needed to watch a program on a GPU",
      'install it (`conda install -c conda-forge cuda-nvcc cuda-cupti-dev`, or the libcupti-dev package), or add --emulate',
    );
  }
  return { includes: headers.map((header) => dirname(header!)), library };
}

export function requireHostCompiler(): string {
  const names = process.env.CXX ? [process.env.CXX] : ['g++', 'c++', 'clang++'];
  const found = names.map(findProgram).find(Boolean);
  if (found) return found;
  throw new MemlaneError(
    `no C++ compiler was found (tried ${names.join(', ')})`,
    'install g++, or set CXX to your compiler',
  );
}

/** Changes when a program is replaced, so that what it built is built again. */
export function identityOf(program: string): string {
  const { size, mtimeMs } = statSync(program);
  return `${realpathSync(program)} ${size} ${mtimeMs}`;
}
