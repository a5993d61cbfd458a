import { CUDA_ERRORS } from '../../cuda/error-codes.js';
import { type Call, fail } from '../call.js';
import type { Context, Handler, Handlers } from '../context.js';
import type { Work } from '../graph.js';
import type { StreamEvent } from '../streams.js';

const EVENT_DISABLE_TIMING = 2;
/** Has a capture take an event's record, or a wait for it, as a node and not as an edge. */
const EXTERNAL = 1;

const createEvent = (call: Call, { events }: Context, flags = 0): void =>
  call.giveWords(0, events.add({ isTimed: (flags & EVENT_DISABLE_TIMING) === 0 }));

const waitForDevice: Handler = (_, context) => {
  context.captures.checkWait();
  context.synchronize();
};

const waitForStream: Handler = (call, context) => {
  context.captures.checkWait(context.stream(call, call.pointer(0)));
  context.synchronize();
};

const waitForEvent: Handler = (call, context) => {
  context.events.get(call.pointer(0));
  context.synchronize();
};

export const recordWork =
  (event: StreamEvent): Work =>
  () => {
    event.recordedAt = performance.now();
  };

function record(call: Call, context: Context, flags = 0): void | Promise<void> {
  const [event, stream] = [context.events.get(call.pointer(0)), context.stream(call, call.pointer(1))];
  const capture = flags & EXTERNAL ? undefined : context.captures.of(stream);
  event.captured = capture && { capture, frontier: capture.frontiers.get(stream)! };
  if (!capture) return context.enqueue(stream, 'record', recordWork(event));
}

export const hostWork =
  (context: Context, callback: bigint, ...args: bigint[]): Work =>
  () => {
    context.print();
    return context.host.callBack(callback, ...args);
  };

export const STREAM_CALLS: Handlers = {
  cudaDeviceSynchronize: waitForDevice,
  cudaThreadSynchronize: waitForDevice,
  cudaStreamCreate: (call, context) => call.giveWords(0, context.addStream()),
  cudaStreamCreateWithFlags: (call, context) => call.giveWords(0, context.addStream(call.int(1))),
  cudaStreamCreateWithPriority: (call, context) =>
    call.giveWords(0, context.addStream(call.int(1), Math.min(0, Math.max(-5, call.int(2))))),
  cudaStreamDestroy: (call, { streams }) => void streams.remove(call.pointer(0)),
  cudaStreamSynchronize: waitForStream,
  cudaStreamQuery: waitForStream,
  cudaStreamGetFlags: (call, context) => call.giveInts(1, context.stream(call, call.pointer(0)).flags),
  cudaStreamGetPriority: (call, context) => call.giveInts(1, context.stream(call, call.pointer(0)).priority),
  cudaStreamGetDevice: (call) => call.giveInts(1, 0),
  cudaStreamGetId: (call, context) => call.giveWords(1, context.stream(call, call.pointer(0)).id),
  cudaStreamSetAttribute() {},
  cudaStreamCopyAttributes() {},
  cudaStreamWaitEvent(call, context) {
    const [stream, event] = [context.stream(call, call.pointer(0)), context.events.get(call.pointer(1))];
    if (call.int(2) & EXTERNAL) return context.enqueue(stream, 'wait', () => {});
    context.captures.follow(stream, event);
  },
  cudaLaunchHostFunc: (call, context) =>
    context.enqueue(
      context.stream(call, call.pointer(0)),
      'host',
      hostWork(context, call.required(1), call.pointer(2)),
    ),
  cudaStreamAddCallback(call, context) {
    if (context.captures.of(context.stream(call, call.pointer(0))))
      fail('cudaErrorStreamCaptureUnsupported', 'it cannot be captured', 'use cudaLaunchHostFunc');
    const status = BigInt(CUDA_ERRORS[context.crash?.error ?? 'cudaSuccess'][0]);
    return hostWork(context, call.required(1), call.pointer(0), status, call.pointer(2))();
  },
  cudaEventCreate: (call, context) => createEvent(call, context),
  cudaEventCreateWithFlags: (call, context) => createEvent(call, context, call.int(1)),
  cudaEventDestroy: (call, { events }) => void events.remove(call.pointer(0)),
  cudaEventRecord: (call, context) => record(call, context),
  cudaEventRecordWithFlags: (call, context) => record(call, context, call.int(2)),
  cudaEventSynchronize: waitForEvent,
  cudaEventQuery: waitForEvent,
  cudaEventElapsedTime(call, context) {
    // An event that follows a crash is never reached.
    if (context.crash) context.synchronize();
    const [start, end] = [1, 2].map((index) => {
      const { isTimed, recordedAt } = context.events.get(call.pointer(index));
      if (isTimed && recordedAt !== undefined) return recordedAt;
      return fail(
        'cudaErrorInvalidResourceHandle',
        'an event was never recorded, or has timing disabled',
        'record both events first',
      );
    });
    call.give(0, Float32Array.of(end! - start!));
  },
};
