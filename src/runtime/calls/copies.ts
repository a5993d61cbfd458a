import type { Triple } from '../../gpus/shape.js';
import { COPY_3D_BYTES, type Corner, inArray, KIND, linear, planCopy, planCopy3D, planFill } from '../boxes.js';
import { type Call, fail, ON_STACK } from '../call.js';
import type { Context, Handlers } from '../context.js';
import { type NodeType, runAll, type Work } from '../graph.js';
import { symbolPiece } from './memory.js';

type Plan = (call: Call, context: Context) => Work;

function now(call: Call, context: Context, type: NodeType, plan: Plan): void | Promise<void> {
  context.captures.checkWork(context.workingStream);
  if (type === 'memcpy') context.synchronize();
  return plan(call, context)();
}

/** A call, and its twin that takes a stream as argument `streamAt`. */
function withAsync(name: string, streamAt: number, plan: Plan): Handlers {
  const type = name.startsWith('cudaMemset') ? 'memset' : 'memcpy';
  return {
    [name]: (call, context) => now(call, context, type, plan),
    [`${name}Async`]: (call, context) =>
      context.enqueue(context.stream(call, call.pointer(streamAt)), type, plan(call, context)),
  };
}

export const planRow = (context: Context, to: bigint, from: bigint, bytes: number, kind: number): Work =>
  planCopy(context, linear(to), linear(from), [bytes, 1, 1], kind);

function inSymbol(call: Call, context: Context, index: number): bigint {
  const { address, bytes } = symbolPiece(context, call.pointer(index));
  if (call.size(2) + call.size(3) > bytes) {
    fail(
      'cudaErrorInvalidValue',
      `it copies ${call.size(2)} bytes at offset ${call.size(3)} of a variable of ${bytes}`,
      'make the size match the variable',
    );
  }
  return address + call.pointer(3);
}

const rectangle = (call: Call, index: number): Triple => [call.size(index), call.size(index + 1), 1];

const pitched = (call: Call, index: number): Corner => linear(call.pointer(index), call.size(index + 1));

/** An array followed by two offsets. With no extent, the copy runs on from row to row. */
const arrayAt = (call: Call, { arrays }: Context, index: number, extent: Triple = [0, 0, 0]): Corner =>
  inArray(arrays.get(call.pointer(index)), [call.size(index + 1), call.size(index + 2), 0], extent);

const byteAt = (call: Call, index: number): Uint8Array => Uint8Array.of(call.int(index));

export const COPY_CALLS: Handlers = {
  ...withAsync('cudaMemcpy', 4, (call, context) =>
    planRow(context, call.pointer(0), call.pointer(1), call.size(2), call.int(3)),
  ),
  ...withAsync('cudaMemcpyPeer', 5, (call, context) =>
    planRow(context, call.pointer(0), call.pointer(2), call.size(4), KIND.deviceToDevice),
  ),
  ...withAsync('cudaMemcpyToSymbol', 5, (call, context) =>
    planRow(context, inSymbol(call, context, 0), call.pointer(1), call.size(2), call.int(4)),
  ),
  ...withAsync('cudaMemcpyFromSymbol', 5, (call, context) =>
    planRow(context, call.pointer(0), inSymbol(call, context, 1), call.size(2), call.int(4)),
  ),
  ...withAsync('cudaMemcpy2D', 7, (call, context) =>
    planCopy(context, pitched(call, 0), pitched(call, 2), rectangle(call, 4), call.int(6)),
  ),
  ...withAsync('cudaMemcpy3D', 1, (call, context) => planCopy3D(context, call.struct(0, COPY_3D_BYTES))),
  ...withAsync('cudaMemcpyToArray', 6, (call, context) =>
    planRow(context, arrayAt(call, context, 0).address, call.pointer(3), call.size(4), call.int(5)),
  ),
  ...withAsync('cudaMemcpyFromArray', 6, (call, context) =>
    planRow(context, call.pointer(0), arrayAt(call, context, 1).address, call.size(4), call.int(5)),
  ),
  ...withAsync('cudaMemcpy2DToArray', 8, (call, context) => {
    const extent = rectangle(call, 5);
    return planCopy(context, arrayAt(call, context, 0, extent), pitched(call, 3), extent, call.int(7));
  }),
  ...withAsync('cudaMemcpy2DFromArray', 8, (call, context) => {
    const extent = rectangle(call, 5);
    return planCopy(context, pitched(call, 0), arrayAt(call, context, 2, extent), extent, call.int(7));
  }),
  cudaMemcpy2DArrayToArray(call, context) {
    const extent = rectangle(call, 6);
    const [to, from] = [arrayAt(call, context, 0, extent), arrayAt(call, context, 3, extent)];
    return now(call, context, 'memcpy', () => planCopy(context, to, from, extent, call.int(8)));
  },
  cudaMemcpyBatchAsync(call, context) {
    const [targets, sources, sizes] = [0, 1, 2].map((index) => call.pointers(index, call.size(3)));
    const copies = targets!.map((to, index) =>
      planRow(context, to, sources![index]!, Number(sizes![index]), KIND.inferred),
    );
    return context.enqueue(context.stream(call, call.pointer(context.version < 13000 ? 8 : 7)), 'memcpy', () =>
      runAll(copies),
    );
  },
  ...withAsync('cudaMemset', 3, (call, context) =>
    planFill(context, linear(call.pointer(0)), [call.size(2), 1, 1], byteAt(call, 1)),
  ),
  ...withAsync('cudaMemset2D', 5, (call, context) =>
    planFill(context, pitched(call, 0), rectangle(call, 3), byteAt(call, 2)),
  ),
  ...withAsync('cudaMemset3D', 1, (call, context) => {
    const corner = linear(call.pointer(ON_STACK), call.size(ON_STACK + 1), call.size(ON_STACK + 3));
    return planFill(context, corner, [4, 5, 6].map((word) => call.size(ON_STACK + word)) as Triple, byteAt(call, 0));
  }),
};
