/** The handles and the flag that the runtime and the driver share. */
export const [LEGACY_STREAM, PER_THREAD_STREAM] = [1n, 2n];
export const NON_BLOCKING = 1;
