import type { Command } from 'commander';
import type { TargetRequest } from '../check/target.js';

/** The options that `check` and `tune` share, for what is built and where it runs. */

export interface BuildingOptions extends Pick<TargetRequest, 'emulate'> {
  I?: string[];
  D?: string[];
  L?: string[];
  l?: string[];
  nvcc?: string[];
  launch?: string;
  gpu?: string;
}

export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export const withBuildingOptions = (command: Command): Command =>
  command
    .option('-I <folder>', 'look for headers there', collect)
    .option('-D <name>', 'define a macro', collect)
    .option('-L <folder>', 'look for libraries there', collect)
    .option('-l <library>', 'link a library', collect)
    .option('--nvcc <flags>', "pass further flags to nvcc, as in --nvcc='-O3 -rdc=true'", collect)
    .option('--launch <expression>', 'run one kernel, with no main()')
    .option('--emulate', 'use the emulator even if there is a GPU')
    .option('--gpu <name>', 'use the emulator, modelling this GPU, or that of a saved bench (default: h100)');

export function flagsOf(options: BuildingOptions): Pick<TargetRequest, 'includeFolders' | 'nvccFlags'> {
  const prefixed = (['D', 'L', 'l'] as const).flatMap(
    (letter) => options[letter]?.map((value) => `-${letter}${value}`) ?? [],
  );
  return {
    includeFolders: options.I ?? [],
    nvccFlags: [...prefixed, ...(options.nvcc ?? []).flatMap((flags) => flags.trim().split(/\s+/))],
  };
}
