import type { CudaErrorName } from '../cuda/error-codes.js';
import { NON_BLOCKING } from '../cuda/streams.js';
import { fail } from './call.js';
import { type Graph, type GraphNode, withAncestors } from './graph.js';

const CAPTURE_MODE = { global: 0, threadLocal: 1, relaxed: 2 };

export interface Stream {
  /** Its number in the timeline, which is 0 for the legacy stream. */
  id: number;
  flags: number;
  priority: number;
}

export interface StreamEvent {
  isTimed: boolean;
  recordedAt?: number;
  /** If it was last recorded in a capture: the nodes that it stands for. */
  captured?: { capture: Capture; frontier: GraphNode[] };
}

export interface Capture {
  graph: Graph;
  origin: Stream;
  thread: number;
  mode: number;
  /** For each stream that takes part, the nodes that its next one will follow. */
  frontiers: Map<Stream, GraphNode[]>;
  isSpoiled?: boolean;
}

/** The graphs that are being captured from streams, and what they forbid meanwhile. */
export class Captures {
  readonly active = new Set<Capture>();
  private readonly threadModes = new Map<number, number>();

  of(stream: Stream): Capture | undefined {
    for (const capture of this.active) if (capture.frontiers.has(stream)) return capture;
    return undefined;
  }

  begin(origin: Stream, graph: Graph, thread: number, mode: number): void {
    if (origin.id === 0)
      fail('cudaErrorStreamCaptureUnsupported', 'the default stream cannot be captured', 'create a stream for it');
    if (this.of(origin)) fail('cudaErrorIllegalState', 'the stream is being captured already');
    this.active.add({ graph, origin, thread, mode, frontiers: new Map([[origin, []]]) });
  }

  end(stream: Stream): Graph {
    const capture = this.of(stream) ?? fail('cudaErrorIllegalState', 'the stream is not being captured');
    if (capture.origin !== stream) fail('cudaErrorStreamCaptureUnmatched', 'the capture began on another stream');
    this.active.delete(capture);
    if (capture.isSpoiled) fail('cudaErrorStreamCaptureInvalidated');
    if (withAncestors(capture.frontiers.get(stream)!).size < capture.graph.nodes.length) {
      fail(
        'cudaErrorStreamCaptureUnjoined',
        'another stream has captured work that this one does not wait for',
        'record an event there, and make this stream wait for it',
      );
    }
    return capture.graph;
  }

  /** Waiting for a captured event draws a stream into the capture. */
  follow(stream: Stream, { captured }: StreamEvent): void {
    if (!captured || !this.active.has(captured.capture)) return;
    const { frontiers } = captured.capture;
    frontiers.set(stream, [...new Set([...(frontiers.get(stream) ?? []), ...captured.frontier])]);
  }

  /** Gives the thread's previous mode. */
  exchangeMode(thread: number, mode: number): number {
    const previous = this.threadModes.get(thread) ?? CAPTURE_MODE.global;
    this.threadModes.set(thread, mode);
    return previous;
  }

  /** Work on the legacy stream would wait for every blocking stream. */
  checkWork(stream: Stream): void {
    if (this.of(stream)?.isSpoiled) fail('cudaErrorStreamCaptureInvalidated');
    if (stream.id !== 0) return;
    this.forbid(
      ({ frontiers }) => [...frontiers.keys()].some(({ flags }) => !(flags & NON_BLOCKING)),
      'cudaErrorStreamCaptureImplicit',
      'it uses the default stream while another is captured',
      'give it the captured stream, or move it out of the capture',
    );
  }

  /** With no stream, the wait is for the whole device. */
  checkWait(stream?: Stream): void {
    this.forbid(
      ({ frontiers }) => !stream || frontiers.has(stream),
      'cudaErrorStreamCaptureUnsupported',
      'it waits for a stream that is being captured',
    );
  }

  /** For a call such as cudaMalloc, whose effect a launch of the graph would not repeat. */
  checkUnsafeCall(caller: number): void {
    const own = this.threadModes.get(caller) ?? CAPTURE_MODE.global;
    if (own === CAPTURE_MODE.relaxed) return;
    this.forbid(
      ({ thread, mode }) =>
        thread === caller ? mode !== CAPTURE_MODE.relaxed : mode === CAPTURE_MODE.global && own === CAPTURE_MODE.global,
      'cudaErrorStreamCaptureUnsupported',
      'it cannot be part of the graph that is being captured',
    );
  }

  private forbid(
    objects: (capture: Capture) => boolean,
    error: CudaErrorName,
    reason: string,
    fix = 'move it out of the capture',
  ): void {
    if (this.active.size === 0) return;
    const spoiled = [...this.active].filter(objects);
    for (const capture of spoiled) capture.isSpoiled = true;
    if (spoiled.length > 0) fail(error, reason, fix);
  }
}
