/** As `Promise.all`, but a failure is thrown only once nothing is running any more. */
export async function allEnded(work: Promise<unknown>[]): Promise<void> {
  for (const outcome of await Promise.allSettled(work)) if (outcome.status === 'rejected') throw outcome.reason;
}
