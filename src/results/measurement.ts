import { z } from 'zod';

/** The result of `memlane bench`, as `--json` saves it. docs/results.md describes it. */

const positive = z.number().positive();

const figure = z.object({
  series: z.string(),
  x: z.string(),
  value: positive,
  noise: z.number().nonnegative(),
  samples: positive,
  share: positive.optional(),
});

const sweep = z.object({
  name: z.string(),
  title: z.string(),
  axis: z.string(),
  unit: z.enum(['B/s', 'FLOP/s', '/s', 's']),
  limit: z.string().optional(),
  usesHost: z.boolean(),
  figures: z.array(figure).min(1),
});

const suite = z.object({ name: z.string(), question: z.string(), answer: z.string(), sweeps: z.array(sweep) });

export const benchResult = z.object({
  schema: z.literal(1),
  gpu: z.object({
    name: z.string(),
    capability: positive,
    multiprocessors: positive,
    clockHz: positive,
    memoryBytes: positive,
    memoryBytesPerSecond: positive,
    l2Bytes: positive,
    pcieBytesPerSecond: positive,
  }),
  host: z.string(),
  driver: z.string().optional(),
  link: z.string().optional(),
  rank: z.number().optional(),
  warnings: z.array(z.string()),
  suites: z.array(suite),
});

export type BenchResult = z.infer<typeof benchResult>;
export type SuiteResult = z.infer<typeof suite>;
export type Sweep = z.infer<typeof sweep>;
export type Figure = z.infer<typeof figure>;

export const figureIn = (sweeps: Sweep[], name: string, series: string, x?: string): Figure | undefined =>
  sweeps.find((any) => any.name === name)?.figures.findLast((any) => any.series === series && (x ?? any.x) === any.x);
