import { constants } from 'node:os';
import { Command, Option } from 'commander';
import type { CheckRequest } from '../../check/check.js';
import type { CheckResult } from '../../results/result.js';
import { type BuildingOptions, flagsOf, withBuildingOptions } from '../building.js';
import { watchForInterruption } from '../interruption.js';
import { rankInJob } from '../outputs.js';
import { showProgress } from '../progress.js';
import { prepareReporting, type ReportingOptions, withReportingOptions } from '../reporting.js';

type Options = ReportingOptions & BuildingOptions & Pick<CheckRequest, 'exact' | 'quick' | 'kernel'>;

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
  const { check } = await import('../../check/check.js');
  const result = await check({
    ...options,
    ...flagsOf(options),
    targets,
    programArguments,
    interruption,
    onProgress: showProgress,
  });
  process.exitCode = statusOf(result, await report({ ...result, rank }, process.stderr), interruption);
}

export const checkCommand = (programArguments: string[]): Command =>
  withReportingOptions(
    withBuildingOptions(
      new Command('check')
        .description('run a CUDA program, and say which lines waste its time')
        .usage('<files or program...> [options] [-- program arguments]')
        .argument('<targets...>', 'source files, a .ptx file, or a built program'),
    )
      .option('--exact', 'replay every block of every launch')
      .addOption(
        new Option('--quick', "emulate only sampled blocks; the program's results are void").conflicts('exact'),
      )
      .option('--kernel <pattern>', 'analyse only the kernels whose names match'),
  )
    .addHelpText('after', EXAMPLES)
    .action((targets: string[], options: Options) => run(targets, options, programArguments));
