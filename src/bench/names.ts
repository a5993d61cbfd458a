/** Each has its file in suites/. */
export const SUITE_NAMES = ['host', 'copy', 'stride', 'shared', 'cache', 'volume', 'matmul', 'overhead'] as const;

export type SuiteName = (typeof SUITE_NAMES)[number];
