import { elementBytes } from '../../gpus/texture.js';
import { remember } from '../../system/collections.js';
import { clamp } from '../../system/numbers.js';
import { DISCARDED, ZEROS } from '../memory-map.js';
import type { Caller, Execution } from '../run/execution.js';
import { BLOCK } from '../state.js';
import { BOUNDARIES, decodeQuery, type Query } from './query.js';
import { Sampler } from './sampler.js';

/** The host functions behind texture and surface instructions. */

const queries: Query[] = [];
const samplers = new WeakMap<Execution, Map<bigint, Sampler>>();
let latest: { execution: Execution; handle: bigint; sampler: Sampler } | undefined;

function queryOf(packed: number): Query {
  queries[packed] ??= decodeQuery(packed);
  return queries[packed];
}

function samplerOf(execution: Execution, caller: Caller, handle: bigint, isSurface: boolean): Sampler {
  if (latest?.execution === execution && latest.handle === handle) return latest.sampler;
  const sampler = remember(
    remember(samplers, execution, () => new Map()),
    handle,
    () => {
      const texture = execution.job.textures.get(handle, isSurface);
      if (texture) return new Sampler(execution, caller, texture);
      return execution.stop(caller, { kind: 'bad-texture', detail: `${handle} is no live texture or surface object` });
    },
  );
  latest = { execution, handle, sampler };
  return sampler;
}

export function sample(
  execution: Execution,
  caller: Caller,
  handle: bigint,
  query: number,
  x: number,
  y: number,
  z: number,
  layer: number,
): void {
  samplerOf(execution, caller, handle, false).sample(
    queryOf(query),
    x,
    y,
    z,
    layer >>> 0,
    execution.frame.place + BLOCK.results,
  );
}

export function surfacePlace(
  execution: Execution,
  caller: Caller,
  handle: bigint,
  query: number,
  x: number,
  y: number,
  z: number,
): number {
  const sampler = samplerOf(execution, caller, handle, true);
  const { bytes, boundary, isStore } = queryOf(query);
  const { extent, pitch } = sampler.texture;
  if (x % bytes !== 0)
    execution.stop(caller, { kind: 'bad-texture', detail: `a surface's x of ${x} bytes is no multiple of ${bytes}` });
  const rowBytes = extent[0] * elementBytes(sampler.texture);
  const [column, row, slice] = [clamp(x, 0, rowBytes - bytes), clamp(y, 0, extent[1] - 1), clamp(z, 0, extent[2] - 1)];
  if ((column !== x || row !== y || slice !== z) && BOUNDARIES[boundary] !== 'clamp') {
    if (BOUNDARIES[boundary] === 'zero') return isStore ? DISCARDED : ZEROS;
    const detail = `(${x} bytes, ${y}, ${z}) is outside a surface of (${rowBytes} bytes, ${extent[1]}, ${extent[2]})`;
    execution.stop(caller, { kind: 'bad-texture', detail });
  }
  return sampler.placeOf((slice * extent[1] + row) * pitch + column, bytes, isStore);
}
