import { COPY_3D_BYTES, linear, planCopy3D, planFill } from '../boxes.js';
import { type Call, fail, sizeAt } from '../call.js';
import type { Context, Handler, Handlers } from '../context.js';
import { type Graph, type GraphNode, NODE_TYPES, type NodeType, runAll, schedule, type Work } from '../graph.js';
import { shapeAt } from '../launch-arguments.js';
import { planRow } from './copies.js';
import { planLaunch } from './launches.js';
import { allocateForGraph } from './memory.js';
import { hostWork, recordWork } from './streams.js';

/** Makes a node's work from the arguments that start at `index`. */
type Plan = (call: Call, context: Context, index: number) => Work | Promise<Work>;

const CAPTURE_STATUS = { none: 0, active: 1, spoiled: 2 };

const nothing: Plan = () => () => {};

const NODES: Record<string, [NodeType, Plan]> = {
  KernelNode: [
    'kernel',
    (call, context, index) => {
      const node = call.struct(index, 56);
      return planLaunch(call, context, node.readBigUInt64LE(0), shapeAt(node, 8), node.readBigUInt64LE(40));
    },
  ],
  MemcpyNode: ['memcpy', (call, context, index) => planCopy3D(context, call.struct(index, COPY_3D_BYTES))],
  MemsetNode: [
    'memset',
    (call, context, index) => {
      const node = call.struct(index, 40);
      const element = node.subarray(16, 16 + Math.min(4, node.readUInt32LE(20)));
      return planFill(
        context,
        linear(node.readBigUInt64LE(0), sizeAt(node, 8)),
        [sizeAt(node, 24) * element.length, sizeAt(node, 32), 1],
        element,
      );
    },
  ],
  HostNode: ['host', (call, context, index) => hostWork(context, ...(call.pointers(index, 2) as [bigint, bigint]))],
  ChildGraphNode: [
    'graph',
    (call, { graphs }, index) => {
      const works = [...schedule(graphs.get(call.pointer(index))).values()];
      return () => runAll(works);
    },
  ],
  EventRecordNode: ['record', (call, { events }, index) => recordWork(events.get(call.pointer(index)))],
  EventWaitNode: ['wait', nothing],
  EmptyNode: ['empty', nothing],
  MemFreeNode: ['free', nothing],
  MemAllocNode: [
    'allocate',
    (call, context, index) => {
      const address = allocateForGraph(call, context, sizeAt(call.struct(index, 112), 104));
      context.host.write(call.pointer(index) + 112n, new Uint8Array(BigUint64Array.of(address).buffer));
      return () => {};
    },
  ],
};

const nodesAt = (call: Call, { nodes }: Context, index: number, count: number): GraphNode[] =>
  call.pointers(index, count).map((handle) => nodes.get(handle));

/** The three calls for a kind of node: add one, change one, and change its copy in an executable graph. */
function nodeCalls(name: string, type: NodeType, plan: Plan, suffix = ''): Handlers {
  return {
    async [`cudaGraphAdd${name}${suffix}`](call, context) {
      const [graph, after] = [context.graphs.get(call.pointer(1)), nodesAt(call, context, 2, call.size(3))];
      call.giveWords(0, context.addNode(graph, type, await plan(call, context, 4), after).handle);
    },
    async [`cudaGraph${name}SetParams${suffix}`](call, context) {
      context.nodes.get(call.pointer(0)).work = await plan(call, context, 1);
    },
    async [`cudaGraphExec${name}SetParams${suffix}`](call, context) {
      const [executable, node] = [context.executables.get(call.pointer(0)), context.nodes.get(call.pointer(1))];
      if (!executable.has(node)) fail('cudaErrorInvalidValue', 'the node is not in this graph');
      executable.set(node, await plan(call, context, 2));
    },
  };
}

function newGraph({ graphs }: Context): Graph {
  const graph = { handle: 0n, nodes: [] };
  graph.handle = graphs.add(graph);
  return graph;
}

/** Fills an array whose room is given in argument 2, which then gets the count. */
function giveNodes(call: Call, nodes: GraphNode[]): void {
  const room = call.pointer(1) ? sizeAt(call.struct(2, 8), 0) : undefined;
  if (room)
    call.give(
      1,
      BigUint64Array.from({ length: room }, (_, index) => nodes[index]?.handle ?? 0n),
    );
  call.giveWords(2, Math.min(nodes.length, room ?? Infinity));
}

const instantiate: Handler = (call, { executables, graphs }) =>
  call.giveWords(0, executables.add(schedule(graphs.get(call.pointer(1)))));

export const GRAPH_CALLS: Handlers = {
  ...Object.assign({}, ...Object.entries(NODES).map(([name, [type, plan]]) => nodeCalls(name, type, plan))),
  ...nodeCalls(
    'MemcpyNode',
    'memcpy',
    (call, context, at) =>
      planRow(context, call.pointer(at), call.pointer(at + 1), call.size(at + 2), call.int(at + 3)),
    '1D',
  ),
  cudaGraphCreate: (call, context) => call.giveWords(0, newGraph(context).handle),
  cudaGraphDestroy: (call, { graphs }) => void graphs.remove(call.pointer(0)),
  cudaGraphClone(call, context) {
    const clone = newGraph(context);
    const copies = new Map<GraphNode, GraphNode>();
    for (const [node, work] of schedule(context.graphs.get(call.pointer(1)))) {
      copies.set(
        node,
        context.addNode(
          clone,
          node.type,
          work,
          node.after.map((earlier) => copies.get(earlier)!),
        ),
      );
    }
    call.giveWords(0, clone.handle);
  },
  cudaGraphAddDependencies(call, context) {
    const count = call.size(context.version < 13000 ? 3 : 4);
    const earlier = nodesAt(call, context, 1, count);
    for (const [index, node] of nodesAt(call, context, 2, count).entries())
      node.after = [...node.after, earlier[index]!];
  },
  cudaGraphGetNodes: (call, { graphs }) => giveNodes(call, graphs.get(call.pointer(0)).nodes),
  cudaGraphGetRootNodes: (call, { graphs }) =>
    giveNodes(
      call,
      graphs.get(call.pointer(0)).nodes.filter(({ after }) => after.length === 0),
    ),
  cudaGraphNodeGetType: (call, { nodes }) => call.giveInts(1, NODE_TYPES.indexOf(nodes.get(call.pointer(0)).type)),
  cudaGraphInstantiate: instantiate,
  cudaGraphInstantiateWithFlags: instantiate,
  cudaGraphUpload() {},
  cudaGraphExecDestroy: (call, { executables }) => void executables.remove(call.pointer(0)),
  cudaGraphExecUpdate(call, { executables, graphs }) {
    const [executable, updated] = [executables.get(call.pointer(0)), [...schedule(graphs.get(call.pointer(1)))]];
    const nodes = [...executable.keys()];
    const isAlike =
      nodes.length === updated.length && nodes.every(({ type }, index) => type === updated[index]![0].type);
    if (call.pointer(2)) call.giveWords(2, isAlike ? 0 : 2, 0, 0);
    if (!isAlike) fail('cudaErrorGraphExecUpdateFailure');
    for (const [index, node] of nodes.entries()) executable.set(node, updated[index]![1]);
  },
  cudaGraphLaunch(call, context) {
    const works = [...context.executables.get(call.pointer(0)).values()];
    return context.enqueue(context.stream(call, call.pointer(1)), 'graph', () => runAll(works));
  },
  cudaStreamBeginCapture: (call, context) =>
    context.captures.begin(context.stream(call, call.pointer(0)), newGraph(context), call.thread, call.int(1)),
  cudaStreamEndCapture(call, context) {
    // A capture that has failed gives a null graph.
    call.giveWords(1, 0);
    call.giveWords(1, context.captures.end(context.stream(call, call.pointer(0))).handle);
  },
  cudaStreamIsCapturing(call, context) {
    const capture = context.captures.of(context.stream(call, call.pointer(0)));
    call.giveInts(1, CAPTURE_STATUS[capture ? (capture.isSpoiled ? 'spoiled' : 'active') : 'none']);
  },
  cudaThreadExchangeStreamCaptureMode: (call, { captures }) =>
    call.giveInts(0, captures.exchangeMode(call.thread, call.struct(0, 4).readInt32LE())),
};
