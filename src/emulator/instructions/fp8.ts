import type { PtxType } from '../../ptx/syntax.js';
import type { Value } from '../compile/value.js';
import { fromHalf, roundBitsOff } from './half.js';

/** The 8-bit floats e4m3 and e5m2, which PTX only converts, two at a time. */

const E4M3 = { fraction: 3, bias: 7, largest: 448 };
const E5M2 = { fraction: 2, bias: 15, largest: 57344 };
const NAN = 0x7f;

export const isFp8 = (type: PtxType): boolean => /^e(4m3|5m2)x2$/.test(type);

const formatOf = (type: PtxType) => (type.startsWith('e4') ? E4M3 : E5M2);

export function fromFp8(bits: Value, type: PtxType): Value {
  // e5m2 is the upper byte of an f16. e4m3 has no infinities, and one NaN of each sign.
  if (formatOf(type) === E5M2) return fromHalf(bits.low(8).shl(8), 'f16');
  const { fraction, bias } = E4M3;
  const magnitude = bits.and(0x7f);
  const subnormal = magnitude
    .convert('f32', 'convert', '_s')
    .mul(2 ** (1 - bias - fraction))
    .asInteger();
  const normal = magnitude.eq(NAN).pick(0x7fffffff, magnitude.shl(23 - fraction).add((127 - bias) << 23));
  return magnitude
    .lt(1 << fraction)
    .pick(subnormal, normal)
    .or(bits.and(0x80).shl(24))
    .as('f32');
}

/** To the nearest even, and no further than the largest finite value. */
export function toFp8(value: Value, type: PtxType): Value {
  const { fraction, bias, largest } = formatOf(type);
  const size = value.unary('abs').min(largest);
  // Adding this power of two lines the sum's last bit up with that of a subnormal.
  const power = 24 - bias - fraction;
  const subnormal = size
    .add(2 ** power)
    .asInteger()
    .sub((127 + power) << 23);
  const normal = roundBitsOff(size.asInteger().sub((127 - bias) << 23), 23 - fraction);
  const magnitude = size.lt(2 ** (1 - bias)).pick(subnormal, normal);
  return value.isNan().pick(NAN, magnitude.or(value.asInteger().shr(24).and(0x80)));
}
