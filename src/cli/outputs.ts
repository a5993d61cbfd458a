import { extname, resolve } from 'node:path';
import { MemlaneError } from '../system/errors.js';
import { outputFile } from '../system/output-file.js';

/** This process's rank, if mpirun or srun has started several. */
export function rankInJob(): number | undefined {
  const launchers = [
    ['OMPI_COMM_WORLD_RANK', 'OMPI_COMM_WORLD_SIZE'],
    ['PMI_RANK', 'PMI_SIZE'],
    ['SLURM_PROCID', 'SLURM_STEP_NUM_TASKS'],
  ];
  const [rank] =
    launchers
      .map((names) => names.map((name) => Number(process.env[name])))
      .find(([own, size]) => own! >= 0 && size! > 1) ?? [];
  return rank;
}

/**
 * Checks now the files that the options name, so that no run is wasted, and returns the way to write them all. Each of
 * a job's ranks gets files of its own. Saving a result over its own baseline is how the baseline is renewed.
 */
export function prepareOutputs<T, Format extends string>(
  formats: Record<Format, (result: T) => Promise<string>>,
  options: Partial<Record<NoInfer<Format> | 'baseline', string>>,
  inputs: string[],
  rank?: number,
): (result: T) => Promise<void> {
  const ranked = (path: string): string =>
    rank === undefined ? path : `${path.slice(0, path.length - extname(path).length)}.rank${rank}${extname(path)}`;
  const outputs = (Object.keys(formats) as Format[]).flatMap((format) => {
    const path = options[format];
    const protectedFiles = format === 'json' || !options.baseline ? inputs : [...inputs, options.baseline];
    return path === undefined ? [] : { path, render: formats[format], save: outputFile(ranked(path), protectedFiles) };
  });
  const twice = outputs.find(
    ({ path }, index) => outputs.findIndex((other) => resolve(other.path) === resolve(path)) < index,
  );
  if (twice) throw new MemlaneError(`${twice.path} is named for two outputs`, 'give each format a file of its own');
  return async (result) => {
    for (const { render, save } of outputs) save(await render(result));
  };
}

export const jsonOf = async (result: object): Promise<string> => `${JSON.stringify(result, null, 2)}\n`;
