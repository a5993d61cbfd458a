import { CUDA_ERRORS, errorNameOf } from '../../cuda/error-codes.js';
import { remember } from '../../system/collections.js';
import type { Call } from '../call.js';
import type { Context, Handlers } from '../context.js';

const UNRECOGNIZED = 'unrecognized error code';

function lastError({ thread }: Call, { lastErrors }: Context): bigint {
  return BigInt(CUDA_ERRORS[lastErrors.get(thread) ?? 'cudaSuccess'][0]);
}

/** A string that lasts as long as the process. */
const constantText = ({ texts, host }: Context, text: string): bigint =>
  remember(texts, text, () => host.invoke('strdup', Buffer.from(`${text}\0`)));

export const ERROR_CALLS: Handlers = {
  cudaPeekAtLastError: lastError,
  cudaGetLastError(call, context) {
    const error = lastError(call, context);
    context.lastErrors.delete(call.thread);
    return error;
  },
  cudaGetErrorName: (call, context) => constantText(context, errorNameOf(call.int(0)) ?? UNRECOGNIZED),
  cudaGetErrorString(call, context) {
    const name = errorNameOf(call.int(0));
    return constantText(context, name ? CUDA_ERRORS[name][1] : UNRECOGNIZED);
  },
};
