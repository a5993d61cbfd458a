/** A measured figure, with how far it can be trusted. */
export interface Estimate {
  median: number;
  /** The interquartile range, over the median. */
  noise: number;
  samples: number;
}

export function estimateOf(samples: number[]): Estimate {
  const sorted = samples.toSorted((a, b) => a - b);
  const quantile = (share: number): number => {
    const position = share * (sorted.length - 1);
    const below = Math.floor(position);
    return sorted[below]! + (position - below) * (sorted[Math.ceil(position)]! - sorted[below]!);
  };
  return { median: quantile(0.5), noise: (quantile(0.75) - quantile(0.25)) / quantile(0.5), samples: samples.length };
}

const FEWEST_SAMPLES = 10;

/** Whether more samples would hardly move the median, whose standard error is about 0.93 IQR / sqrt(n). */
export const isStable = ({ noise, samples }: Estimate, wantedError = 0.001): boolean =>
  samples >= FEWEST_SAMPLES && (0.93 * noise) / Math.sqrt(samples) <= wantedError;
