import { elementBytes, imageBytes, type Texture } from '../../gpus/texture.js';
import { halfValue } from '../../system/numbers.js';
import type { Caller, Execution } from '../run/execution.js';
import type { Query } from './query.js';

/** The hardware keeps 8 bits of a coordinate's fraction. */
const WEIGHT_STEPS = 256;
/** An offset that stays negative whatever the other axes add. */
const OUTSIDE = -Infinity;

/** Reads one texture as the hardware does. */
export class Sampler {
  /** Of the whole image, if it lies in one piece. In replay it does not. */
  private readonly place?: number;
  private readonly readChannel: (place: number) => number;
  private readonly givesFloats: boolean;
  private readonly border: number[];
  private readonly strides: number[];
  /** For each axis, the byte offsets of the two elements that are blended, and the second one's weight. */
  private readonly low = new Float64Array(3);
  private readonly high = new Float64Array(3);
  private readonly weight = new Int32Array(3);
  /** The offsets of the elements that have a share in the result. */
  private readonly corners = new Float64Array(8);
  private readonly shares = new Int32Array(9);
  private cornerCount = 0;
  /** Normalized integers are blended to 16 bits. */
  private readonly steps: number;

  constructor(
    private readonly execution: Execution,
    private readonly caller: Caller,
    readonly texture: Texture,
  ) {
    const { kind, channelBytes, readsNormalized, pitch, extent } = texture;
    const { view } = execution.memory;
    this.place = execution.space.resolve(texture.address, imageBytes(texture), true);
    this.strides = [elementBytes(texture), pitch, pitch * extent[1]];
    this.givesFloats = kind === 'float' || (readsNormalized && channelBytes < 4);
    this.steps = kind === 'float' ? 0 : kind === 'signed' ? 32767 : 65535;
    const borderBits = Uint32Array.from(texture.border, (bits) => (texture.isBuffer ? 0 : bits));
    this.border = [...(this.givesFloats ? new Float32Array(borderBits.buffer) : borderBits)];
    const readers: Record<string, (place: number) => number> = {
      signed1: (place) => view.getInt8(place),
      signed2: (place) => view.getInt16(place, true),
      signed4: (place) => view.getInt32(place, true),
      unsigned1: (place) => view.getUint8(place),
      unsigned2: (place) => view.getUint16(place, true),
      unsigned4: (place) => view.getUint32(place, true),
      float2: (place) => halfValue(view.getUint16(place, true)),
      float4: (place) => view.getFloat32(place, true),
    };
    const read = readers[kind + channelBytes]!;
    const largest = 2 ** (8 * channelBytes - (kind === 'signed' ? 1 : 0)) - 1;
    this.readChannel = this.givesFloats && kind !== 'float' ? (place) => Math.max(-1, read(place) / largest) : read;
  }

  placeOf(offset: number, bytes: number, writes: boolean): number {
    if (this.place !== undefined) return this.place + offset;
    return this.execution.place(this.caller, this.texture.address + BigInt(offset), bytes, writes);
  }

  /** Leaves four channels at `results`. */
  sample(query: Query, x: number, y: number, z: number, layer: number, results: number): void {
    const { texture, low, high, weight } = this;
    const { view } = this.execution.memory;
    weight[2] = 0;
    if (query.isCube) this.aimAtCube(query, x, y, z, layer);
    else {
      this.aim(query, 0, x);
      // A 1D texture is the row at y = 0 of a 2D one, so in border mode it is blended with the border.
      this.aim(query, 1, y);
      if (query.axes > 2) this.aim(query, 2, z);
      else low[2] = Math.min(layer, texture.extent[2] - 1) * this.strides[2]!;
    }
    this.weighCorners();
    for (let channel = 0; channel < 4; channel++) {
      let value = 0;
      if (query.gathers) {
        const corner = (channel === 1 || channel === 2 ? high : low)[0]! + (channel < 2 ? high : low)[1]! + low[2]!;
        value = this.element(corner, query.gathers - 1);
      } else if (channel < texture.channels) value = this.blend(channel);
      if (this.givesFloats) view.setFloat32(results + 4 * channel, value, true);
      else view.setInt32(results + 4 * channel, value, true);
    }
  }

  /** The longest coordinate picks the face, and the other two the point on it. */
  private aimAtCube(query: Query, x: number, y: number, z: number, layer: number): void {
    const longest = Math.max(Math.abs(x), Math.abs(y), Math.abs(z));
    const faces = [
      [-z, -y],
      [z, -y],
      [x, z],
      [x, -z],
      [x, -y],
      [-x, -y],
    ] as const;
    const face =
      longest === Math.abs(z) ? 4 + Number(z < 0) : longest === Math.abs(y) ? 2 + Number(y < 0) : Number(x < 0);
    for (const axis of [0, 1]) this.aim(query, axis, Math.fround((faces[face]![axis]! / longest + 1) / 2));
    this.low[2] = this.high[2] = (6 * Math.min(layer, this.texture.extent[2] / 6 - 1) + face) * this.strides[2]!;
  }

  private aim(query: Query, axis: number, coordinate: number): void {
    const { texture } = this;
    const size = texture.extent[axis]!;
    const isScaled = (texture.hasNormalizedCoordinates && !query.isFetch) || query.isCube;
    const position = (isScaled ? coordinate * size : coordinate) || 0;
    const blends = (texture.isFiltered || query.gathers > 0) && !query.isFetch;
    const fixed = blends ? Math.floor((position - 0.5) * WEIGHT_STEPS + 0.5) / WEIGHT_STEPS : position;
    const first = Math.floor(fixed);
    this.weight[axis] = blends ? (fixed - first) * WEIGHT_STEPS : 0;
    this.low[axis] = this.offsetOf(query, axis, first, size);
    this.high[axis] = blends ? this.offsetOf(query, axis, first + 1, size) : OUTSIDE;
    // Clamping moves the coordinate itself.
    const isMirrored = texture.addressModes[axis] === 'mirror' && texture.hasNormalizedCoordinates;
    if (this.low[axis] === this.high[axis] && !isMirrored) this.weight[axis] = 0;
  }

  private offsetOf(query: Query, axis: number, index: number, size: number): number {
    const stride = this.strides[axis]!;
    if (index >= 0 && index < size) return index * stride;
    const { isBuffer, addressModes, hasNormalizedCoordinates } = this.texture;
    const mode = query.isCube ? 'clamp' : addressModes[axis];
    if (isBuffer || mode === 'border') return OUTSIDE;
    if (mode === 'clamp' || !hasNormalizedCoordinates) return index < 0 ? 0 : (size - 1) * stride;
    const period = mode === 'wrap' ? size : 2 * size;
    const phase = ((index % period) + period) % period || 0;
    return (phase < size ? phase : period - 1 - phase) * stride;
  }

  private element(offset: number, channel: number): number {
    const { channelBytes, channels } = this.texture;
    if (channel >= channels) return 0;
    if (offset < 0) return this.border[channel]!;
    return this.readChannel(this.placeOf(offset + channel * channelBytes, channelBytes, false));
  }

  /**
   * The hardware shares out 256 whole units of weight among the corners: between the slices, then the columns, then
   * the rows. The roundings here are an H100's.
   */
  private weighCorners(): void {
    const { low, high, weight, corners, shares } = this;
    let count = 0;
    for (let z = 0; z < 2; z++) {
      const slice = z ? weight[2]! : WEIGHT_STEPS - weight[2]!;
      const right = (slice * weight[0]! + 128) >> 8;
      for (let x = 0; x < 2 && slice > 0; x++) {
        const column = x ? right : slice - right;
        const below = (column * weight[1]! + 127 + x) >> 8;
        for (let y = 0; y < 2; y++) {
          shares[count] = y ? below : column - below;
          if (shares[count] !== 0)
            corners[count++] = (x ? high : low)[0]! + (y ? high : low)[1]! + (z ? high : low)[2]!;
        }
      }
    }
    this.cornerCount = count;
  }

  private blend(channel: number): number {
    const { corners, shares, cornerCount, steps } = this;
    if (cornerCount === 1) return this.element(corners[0]!, channel);
    let total = 0;
    for (let corner = 0; corner < cornerCount; corner++)
      total += shares[corner]! * this.element(corners[corner]!, channel);
    return steps ? Math.round((total / WEIGHT_STEPS) * steps) / steps : total / WEIGHT_STEPS;
  }
}
