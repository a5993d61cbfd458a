import { constants } from 'node:os';
import { Command, Option } from 'commander';
import type { CheckRequest } from '../../check/check.js';
import type { CheckResult } from '../../results/result.js';
import { watchForInterruption } from '../interruption.js';
import { rankInJob } from '../outputs.js';
import { prepareReporting, type ReportingOptions, withReportingOptions } from '../reporting.js';

interface Options
  extends ReportingOptions,
    Pick<CheckRequest, 'launch' | 'emulate' | 'gpu' | 'exact' | 'quick' | 'kernel'> {
  I?: string[];
  D?: string[];
  L?: string[];
  l?: string[];
  nvcc?: string[];
}

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

const EXAMPLES = `
Examples:
  memlane check app.cu                      build it, run it, and report
  memlane check a.cu b.cpp -I inc -- 4096   several sources, and an argument for the program
  memlane check ./app                       a built program
  memlane check python -- train.py          a Python program, on a GPU
  memlane check kernel.cu --launch 'scale<<<4096, 256>>>(f32[1048576], 2.0)'`;

function statusOf(
  { notAnalysed, program, isQuick }: CheckResult,
  hasFailingFindings: boolean,
  interruption: AbortSignal,
): number {
  if (interruption.aborted) return 128 + constants.signals[interruption.reason as NodeJS.Signals];
  if (notAnalysed.some(({ isFailure }) => isFailure)) return 2;
  if (program?.status && !isQuick) return program.status;
  return hasFailingFindings ? 1 : 0;
}

async function run(targets: string[], options: Options, programArguments: string[]): Promise<void> {
  const rank = rankInJob();
  const report = await prepareReporting(options, targets, rank);
  const interruption = watchForInterruption();
  const prefixed = (['D', 'L', 'l'] as const).flatMap(
    (letter) => options[letter]?.map((value) => `-${letter}${value}`) ?? [],
  );
  const nvccFlags = [...prefixed, ...(options.nvcc ?? []).flatMap((flags) => flags.trim().split(/\s+/))];
  const { check } = await import('../../check/check.js');
  const result = await check({
    ...options,
    targets,
    programArguments,
    includeFolders: options.I ?? [],
    nvccFlags,
    interruption,
  });
  process.exitCode = statusOf(result, await report({ ...result, rank }, process.stderr), interruption);
}

export const checkCommand = (programArguments: string[]): Command =>
  withReportingOptions(
    new Command('check')
      .description('run a CUDA program, and say which lines waste its time')
      .usage('<files or program...> [options] [-- program arguments]')
      .argument('<targets...>', 'source files, a .ptx file, or a built program')
      .option('-I <folder>', 'look for headers there', collect)
      .option('-D <name>', 'define a macro', collect)
      .option('-L <folder>', 'look for libraries there', collect)
      .option('-l <library>', 'link a library', collect)
      .option('--nvcc <flags>', "pass further flags to nvcc, as in --nvcc='-O3 -rdc=true'", collect)
      .option('--launch <expression>', 'run one kernel, with no main()')
      .option('--emulate', 'use the emulator even if there is a GPU')
      .option('--gpu <name>', 'use the emulator, modelling this GPU, or that of a saved bench (default: h100)')
      .option('--exact', 'replay every block of every launch')
      .addOption(
        new Option('--quick', "emulate only sampled blocks; the program's results are void").conflicts('exact'),
      )
      .option('--kernel <pattern>', 'analyse only the kernels whose names match'),
  )
    .addHelpText('after', EXAMPLES)
    .action((targets: string[], options: Options) => run(targets, options, programArguments));
