import type { CudaErrorName } from '../cuda/error-codes.js';
import type { Emulator } from '../emulator/emulator.js';
import type { Outcome } from '../emulator/run/job.js';
import type { Gpu } from '../gpus/models.js';
import type { Image } from '../gpus/texture.js';
import { moduleOf } from '../ptx/image.js';
import type { PtxModule } from '../ptx/syntax.js';
import { NO_PTX_FIX } from '../results/run.js';
import { remember } from '../system/collections.js';
import { MemlaneError } from '../system/errors.js';
import { type Call, fail } from './call.js';
import type { Graph, GraphNode, NodeType, Stream, StreamEvent, Work } from './graph.js';
import { Handles } from './handles.js';
import type { HostProcess, Witness } from './host.js';
import { type Block, ProcessMemory } from './memory.js';
import type { RegisteredModule, RegisteredSymbol } from './modules.js';
import type { Sharing } from './sharing.js';

export interface CudaArray extends Image {
  block: Block;
  /** As the program gave them. */
  description: Buffer;
  givenExtent: number[];
  flags: number;
}

export interface Setting {
  emulator: Emulator;
  gpu: Gpu;
  witness: Witness;
  sharing: Sharing;
  digestsAll?: boolean;
}

/** A bigint is returned to the program in place of a status. */
export type Handler = (call: Call, context: Context) => unknown;
export type Handlers = Record<string, Handler>;

const PER_THREAD_STREAM = 2n;

/** All that the runtime keeps for one process. Work is done when it is queued, so every stream is always idle. */
export class Context {
  readonly memory: ProcessMemory;
  readonly modules = new Handles<RegisteredModule>('module');
  readonly kernels = new Map<bigint, RegisteredSymbol>();
  readonly variables = new Map<bigint, RegisteredSymbol>();
  readonly streams = new Handles<Stream>('stream');
  readonly events = new Handles<StreamEvent>('event');
  readonly arrays = new Handles<CudaArray>('array');
  readonly graphs = new Handles<Graph>('graph', 'cudaErrorInvalidValue');
  readonly nodes = new Handles<GraphNode>('graph node', 'cudaErrorInvalidValue');
  readonly executables = new Handles<Map<GraphNode, Work>>('executable graph', 'cudaErrorInvalidValue');
  readonly capturing = new Set<Stream>();
  readonly lastErrors = new Map<number, CudaErrorName>();
  /** Limits, flags and attributes that change nothing here, kept only to be read back. */
  readonly settings = new Map<string, bigint>();
  /** A kernel's crash is noticed when the program next waits for the GPU. From then on every call fails. */
  crash?: { error: CudaErrorName; isNoticed: boolean };
  /** Since the program last waited. */
  hasLaunched = false;
  /** The handle of the stream that the present call was given. */
  workingStream = 0;
  printed: Outcome['printed'] = [];
  private readonly defaultStreams = new Map<number, Stream>();

  constructor(
    readonly setting: Setting,
    readonly host: HostProcess,
    /** Such as 13000. */
    readonly version: number,
  ) {
    this.memory = new ProcessMemory(setting.emulator, setting.gpu, host, setting.sharing);
  }

  read(owner: RegisteredModule): PtxModule | undefined {
    owner.module ??= moduleOf(owner.image(), this.setting.gpu.capability);
    return owner.module;
  }

  load(owner: RegisteredModule): NonNullable<RegisteredModule['loaded']> {
    if (owner.loaded) return owner.loaded;
    const module = this.read(owner);
    if (!module)
      throw new MemlaneError('the program holds machine code but no PTX, so the emulator cannot run it', NO_PTX_FIX);
    const variable = this.setting.emulator.load(module, ({ name, bytes }) => {
      const memory = owner.managed.some((managed) => managed.name === name) ? 'managed' : 'device';
      return this.memory.allocate(bytes, { memory, name, owner: 'runtime' });
    });
    owner.loaded = { module, variable };
    return owner.loaded;
  }

  stream(call: Call, handle: bigint): Stream {
    this.workingStream = Number(handle);
    if (handle > PER_THREAD_STREAM) return this.streams.get(handle);
    return remember(this.defaultStreams, call.thread, () => ({ flags: 0, priority: 0 }));
  }

  addNode(graph: Graph, type: NodeType, work: Work, after: GraphNode[]): GraphNode {
    const node = { handle: 0n, type, work, after };
    node.handle = this.nodes.add(node);
    graph.nodes.push(node);
    return node;
  }

  /** Does a stream's work, or adds it to the graph that is being captured. */
  enqueue(stream: Stream, type: NodeType, work: Work): void | Promise<void> {
    const { capture } = stream;
    if (capture) capture.frontier = [this.addNode(capture.graph, type, work, capture.frontier)];
    else if (!this.crash) return work();
  }

  /** What happens when a program waits for the GPU: kernels' text appears, and so does their crash. */
  synchronize(): void {
    this.hasLaunched = false;
    for (const stream of ['stdout', 'stderr'] as const) {
      const text = Buffer.concat(this.printed.filter((part) => part.stream === stream).map((part) => part.text));
      if (text.length === 0) continue;
      const file = this.host.read(this.host.invoke('dlsym', 0, Buffer.from(`${stream}\0`)), 8).readBigUInt64LE();
      for (let at = 0; at < text.length; at += 65536) {
        const part = text.subarray(at, at + 65536);
        this.host.invoke('fwrite', part, 1, part.length, file);
      }
      this.host.invoke('fflush', file);
    }
    this.printed = [];
    if (!this.crash) return;
    this.crash.isNoticed = true;
    fail(this.crash.error);
  }
}
