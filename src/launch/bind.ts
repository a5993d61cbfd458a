import type { Device } from '../device/device.js';
import { layOut, packArguments } from '../ptx/layout.js';
import type { PtxFunction, PtxModule, Variable } from '../ptx/syntax.js';
import { nameIn, parametersIn, shortName, signatureOf } from '../system/demangle.js';
import { MemlaneError, unknownName } from '../system/errors.js';
import { alignUp } from '../system/numbers.js';
import { type BufferArgument, bytesOf, type LaunchBuffer, makeBuffer } from './buffers.js';
import { ELEMENT_TYPES } from './elements.js';
import type { LaunchArgument, LaunchExpression } from './parse.js';

/** Arguments that a kernel cannot take. */
export class MisfitError extends MemlaneError {}

const FLOAT_OF: Record<string, string> = { float: 'f32', double: 'f64', __half: 'f16', __nv_bfloat16: 'bf16' };
const ELEMENT_OF: Record<string, string> = {
  ...FLOAT_OF,
  short: 'i16',
  'unsigned short': 'u16',
  int: 'i32',
  'unsigned int': 'u32',
  long: 'i64',
  'long long': 'i64',
  'unsigned long': 'u64',
  'unsigned long long': 'u64',
};

const nameOf = ({ name }: PtxFunction): string => nameIn(signatureOf(name));

/** The demangler and people spell template arguments differently. */
const plain = (name: string): string => name.replace(/(?<=\d)[ul]+\b|(?<=unsigned) int|\(\w+\)|\s/g, '');

export function findKernel(module: PtxModule, wanted: string): PtxFunction {
  const kernels = [...module.functions.values()].filter(({ isKernel, body }) => isKernel && body);
  const exact = kernels.filter((kernel) => kernel.name === wanted || plain(nameOf(kernel)) === plain(wanted));
  const found = exact.length > 0 ? exact : kernels.filter((kernel) => shortName(nameOf(kernel)) === shortName(wanted));
  if (kernels.length === 0)
    throw new MemlaneError(
      `${module.name} has no kernel`,
      'for a template, give its arguments: scale<float><<<...>>>(...)',
    );
  if (found.length === 0) throw unknownName('kernel', wanted, kernels.map(nameOf));
  if (found.length === 1) return found[0]!;
  const choices = found.map(({ name }) => `\n  ${name}  ${signatureOf(name)}`).join('');
  throw new MemlaneError(`'${wanted}' names several kernels:${choices}`, 'launch one by the symbol on its left');
}

export interface Bound {
  packed: Buffer;
  buffers: LaunchBuffer[];
}

/** Makes the buffers that a `--launch` expression describes, or takes those of an earlier one, and the kernel's arguments. */
export function bindArguments(
  device: Device,
  entry: PtxFunction,
  { args }: Pick<LaunchExpression, 'args'>,
  earlier?: LaunchBuffer[],
): Bound {
  const signature = signatureOf(entry.name);
  const declared = parametersIn(signature);
  const buffers: LaunchBuffer[] = [];
  const misfit = (problem: string): never => {
    const shown = declared
      ? signature
      : `${entry.name}(${entry.parameters.map(({ type, bytes, isArray }) => (isArray ? `${bytes} bytes` : type)).join(', ')})`;
    throw new MisfitError(
      `the launch does not fit ${shown}: ${problem}`,
      'give a buffer such as f32[1024] for each pointer, a number for each scalar, and {...} for each struct',
    );
  };

  const bufferFor = (arg: BufferArgument): bigint => {
    const known = earlier?.[buffers.length];
    if (known && arg.kind === 'buffer' && (arg.type !== known.type || bytesOf(arg) !== known.bytes))
      throw new MemlaneError(`${arg.text} takes the place of ${known.name}`, 'give every variant the same buffers');
    buffers.push(known ?? makeBuffer(device, arg, buffers.length + 1));
    return buffers.at(-1)!.address;
  };

  const encode = (arg: LaunchArgument, type?: string): { bytes: Buffer; alignment: number } => {
    if (arg.kind === 'bytes') return { bytes: arg.bytes, alignment: 1 };
    if (arg.kind === 'struct') {
      const fields = arg.fields.map((field) => encode(field));
      const shapes = fields.map(({ bytes, alignment }) => ({ bytes: bytes.length, alignment }));
      const alignment = Math.max(1, ...fields.map((field) => field.alignment));
      const packed = packArguments(shapes, Buffer.concat(fields.map(({ bytes }) => bytes)));
      return { bytes: Buffer.concat([packed], alignUp(layOut(shapes).end, alignment)), alignment };
    }
    const name = arg.kind === 'scalar' ? (arg.type ?? type ?? (typeof arg.value === 'bigint' ? 'i32' : 'f32')) : 'u64';
    const element = ELEMENT_TYPES[name]!;
    const value = arg.kind === 'scalar' ? arg.value : arg.kind === 'pointer' ? arg.address : bufferFor(arg);
    if (!element.isFloat && !fitsIn(8 * element.bytes, value))
      misfit(`${arg.text} is no ${8 * element.bytes}-bit integer`);
    const bytes = Buffer.alloc(element.bytes);
    element.write(bytes, 0, value);
    return { bytes, alignment: element.bytes };
  };

  if (args.length !== entry.parameters.length)
    misfit(`it takes ${entry.parameters.length} arguments, not ${args.length}`);
  const values = args.map((arg, index) => {
    const parameter = entry.parameters[index]!;
    const cppType = declared?.[index];
    if (cppType && !parameter.isArray && !suits(arg, cppType))
      misfit(`argument ${index + 1} is ${cppType}, not ${arg.text}`);
    if (arg.kind === 'scalar' && arg.mayBeEither && !cppType && parameter.type[0] === 'b')
      misfit(
        `the PTX does not say whether argument ${index + 1} is an integer or a float; pass ${arg.text}n, or Float32Array.of(${arg.text})`,
      );
    const { bytes } = encode(arg, scalarTypeOf(parameter, cppType));
    if (alignUp(bytes.length, arg.kind === 'struct' ? parameter.alignment : 1) !== parameter.bytes) {
      misfit(`argument ${index + 1} has ${parameter.bytes} bytes, and ${arg.text} has ${bytes.length}`);
    }
    return Buffer.concat([bytes], parameter.bytes);
  });
  return { packed: packArguments(entry.parameters, Buffer.concat(values)), buffers };
}

/** Whether it is a whole number of so many bits, with a sign or without. */
const fitsIn = (bits: number, value: number | bigint): boolean =>
  Number.isInteger(Number(value)) && value >= -(2 ** (bits - 1)) && value < 2 ** bits;

/** As far as the name of a C++ type shows. */
function suits(arg: LaunchArgument, cppType: string): boolean {
  const isPointer = /[*&]( restrict| const)*$/.test(cppType);
  if (arg.kind === 'scalar') {
    if (isPointer) return arg.value === 0n;
    // A count past the largest signed value would reach the kernel as a negative one.
    const element = ELEMENT_OF[cppType];
    return element?.[0] !== 'i' || !(arg.value >= 2 ** (8 * ELEMENT_TYPES[element]!.bytes - 1));
  }
  if (arg.kind !== 'pointer') return isPointer === (arg.kind === 'buffer' || arg.kind === 'file');
  const pointee = ELEMENT_OF[cppType.replace(/ (const|volatile|restrict)/g, '').slice(0, -1)];
  return isPointer && (pointee ?? arg.type) === arg.type;
}

/** Newer PTX declares every parameter as mere bits, so the C++ type is asked first. */
function scalarTypeOf({ type, bytes, isArray }: Variable, cppType = ''): string | undefined {
  const float = FLOAT_OF[cppType];
  if (float || isArray) return float;
  return type[0] === 'f' ? type : type[0] === 'b' && !cppType && bytes === 4 ? undefined : `i${8 * bytes}`;
}
