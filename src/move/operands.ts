import { types } from 'node:util';
import { type ElementName, GpuArray, HOST_TYPES, type HostData, rowMajorStrides } from './array.js';
import { DisposedError, ElementTypeError, ShapeError } from './errors.js';
import type { Transfer } from './transfer.js';

/** One side of a copy. A typed array stands for a row-major array of the other side's shape. */
export type Operand<T extends ElementName = ElementName> = GpuArray<T> | HostData<T>;

const describe = (side: unknown): string =>
  side instanceof GpuArray
    ? `${side}`
    : types.isTypedArray(side)
      ? `a ${side[Symbol.toStringTag]} of ${side.length}`
      : `a value of type ${typeof side}`;

function isDetached({ buffer }: HostData): boolean {
  try {
    return buffer.byteLength === 0 && !buffer.slice(0);
  } catch {
    return true;
  }
}

/** Why a side cannot be used, if it cannot. */
export function lossOf(side: Operand, owner: object): string | undefined {
  if (!(side instanceof GpuArray)) {
    if (isDetached(side)) return 'has a detached buffer';
    return (side.buffer as { resizable?: boolean }).resizable
      ? 'has a resizable buffer, which could shrink during the copy'
      : undefined;
  }
  if (side.storage.isDisposed) return 'has been disposed';
  return side.storage.owner === owner ? undefined : 'belongs to another device';
}

function holds(data: HostData, type: ElementName): boolean {
  const name = data[Symbol.toStringTag].replace('Clamped', '');
  return name === HOST_TYPES[type].name || (type === 'f16' && name === 'Float16Array');
}

const haveOneShape = ({ shape: a }: GpuArray, { shape: b }: GpuArray): boolean =>
  a.length === b.length && a.every((extent, axis) => extent === b[axis]);

/** Throws unless `from` can be copied to `to`. */
export function checkSides(to: Operand, from: Operand, owner: object): void {
  const cannot = (why: string): string => `cannot copy ${describe(from)} to ${describe(to)}: ${why}`;
  const [array, other] = to instanceof GpuArray ? [to, from] : [from, to];
  if (!(array instanceof GpuArray) || !(other instanceof GpuArray || types.isTypedArray(other)))
    throw new ElementTypeError(cannot('one side must be an array of the device, and the other that or a typed array'));
  const [lostTo, lostFrom] = [lossOf(to, owner), lossOf(from, owner)];
  if (lostTo || lostFrom)
    throw new DisposedError(cannot(lostTo ? `the destination ${lostTo}` : `the source ${lostFrom}`));
  if (other instanceof GpuArray ? other.type !== array.type : !holds(other, array.type))
    throw new ElementTypeError(
      cannot('their types differ'),
      'a copy converts nothing: convert on the host or in a kernel',
    );
  if (other instanceof GpuArray ? !haveOneShape(array, other) : other.length !== array.length)
    throw new ShapeError(cannot('their shapes differ'), 'slice or permute one side to the shape of the other');
}

/** A bare address stands for a row-major array there. */
export function transferOf(
  to: GpuArray | number,
  from: GpuArray | number,
  { shape, elementBytes }: GpuArray,
): Transfer {
  const placeOf = (side: GpuArray | number): Pick<GpuArray, 'address' | 'strides'> =>
    typeof side === 'number' ? { address: side, strides: rowMajorStrides(shape) } : side;
  const [target, source] = [placeOf(to), placeOf(from)];
  const axes = shape.map((extent, axis) => ({
    extent,
    toStride: target.strides[axis]! * elementBytes,
    fromStride: source.strides[axis]! * elementBytes,
  }));
  return { to: target.address, from: source.address, elementBytes, axes };
}

const endOf = ({ address, shape, strides, elementBytes }: GpuArray): number =>
  address + elementBytes * shape.reduce((reach, extent, axis) => reach + (extent - 1) * strides[axis]!, 1);

/** Whether they may share a byte. Views that only interleave count too. */
export const mayOverlap = (a: GpuArray, b: GpuArray): boolean =>
  a.storage === b.storage && a.address < endOf(b) && b.address < endOf(a);
