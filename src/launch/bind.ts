import type { Device } from '../device/device.js';
import { layOut, packArguments } from '../ptx/layout.js';
import type { PtxFunction, PtxModule, Variable } from '../ptx/syntax.js';
import { nameIn, parametersIn, shortName, signatureOf } from '../system/demangle.js';
import { MemlaneError, unknownName } from '../system/errors.js';
import { alignUp, seededRandom } from '../system/numbers.js';
import { ELEMENT_TYPES } from './elements.js';
import { readNpy } from './npy.js';
import type { LaunchArgument, LaunchExpression } from './parse.js';

/** A prime, so that the repeats of random floats line up with no tile. */
const CHUNK_ELEMENTS = 1_000_003;

type BufferArgument = Extract<LaunchArgument, { kind: 'buffer' | 'file' }>;

const FLOAT_OF: Record<string, string> = { float: 'f32', double: 'f64', __half: 'f16', __nv_bfloat16: 'bf16' };
const ELEMENT_OF: Record<string, string> = {
  ...FLOAT_OF,
  short: 'i16',
  'unsigned short': 'u16',
  int: 'i32',
  'unsigned int': 'u32',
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
  buffers: { name: string; address: bigint; bytes: number; type: string }[];
}

/** Makes the buffers that a `--launch` expression describes, or takes those of an earlier one, and the kernel's arguments. */
export function bindArguments(
  device: Device,
  entry: PtxFunction,
  { args }: Pick<LaunchExpression, 'args'>,
  earlier?: Bound['buffers'],
): Bound {
  const signature = signatureOf(entry.name);
  const declared = parametersIn(signature);
  const buffers: Bound['buffers'] = [];
  const misfit = (problem: string): never => {
    const shown = declared
      ? signature
      : `${entry.name}(${entry.parameters.map(({ type, bytes, isArray }) => (isArray ? `${bytes} bytes` : type)).join(', ')})`;
    throw new MemlaneError(
      `the launch does not fit ${shown}: ${problem}`,
      'give a buffer such as f32[1024] for each pointer, a number for each scalar, and {...} for each struct',
    );
  };

  const bufferFor = (arg: BufferArgument): bigint => {
    const known = earlier?.[buffers.length];
    if (
      known &&
      arg.kind === 'buffer' &&
      (arg.type !== known.type || arg.length * ELEMENT_TYPES[arg.type]!.bytes !== known.bytes)
    )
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
    if (
      !element.isFloat &&
      !(
        Number.isInteger(Number(value)) &&
        Math.abs(Number(value)) < 2 ** (8 * element.bytes) + Number(element.bytes === 8)
      )
    ) {
      misfit(`${arg.text} is no ${8 * element.bytes}-bit integer`);
    }
    const bytes = Buffer.alloc(element.bytes);
    element.write(bytes, 0, value);
    return { bytes, alignment: element.bytes };
  };

  if (args.length !== entry.parameters.length)
    misfit(`it takes ${entry.parameters.length} arguments, not ${args.length}`);
  const values = args.map((arg, index) => {
    const parameter = entry.parameters[index]!;
    const cppType = declared?.[index];
    const isBuffer = arg.kind === 'buffer' || arg.kind === 'file' || arg.kind === 'pointer';
    const isNull = arg.kind === 'scalar' && arg.value === 0n;
    if (cppType && !parameter.isArray && /[*&]( restrict| const)*$/.test(cppType) !== isBuffer && !isNull)
      misfit(`argument ${index + 1} is ${cppType}, not ${arg.text}`);
    if (arg.kind === 'scalar' && arg.mayBeEither && !cppType && parameter.type[0] === 'b')
      misfit(
        `the PTX does not say whether argument ${index + 1} is an integer or a float; pass ${arg.text}n, or Float32Array.of(${arg.text})`,
      );
    const pointee = ELEMENT_OF[cppType?.replace(/ const|\*.*/g, '') ?? ''];
    if (arg.kind === 'pointer' && pointee && pointee !== arg.type)
      misfit(`argument ${index + 1} is ${cppType}, not ${arg.text}`);
    const { bytes } = encode(arg, scalarTypeOf(parameter, cppType));
    if (alignUp(bytes.length, arg.kind === 'struct' ? parameter.alignment : 1) !== parameter.bytes) {
      misfit(`argument ${index + 1} has ${parameter.bytes} bytes, and ${arg.text} has ${bytes.length}`);
    }
    return Buffer.concat([bytes], parameter.bytes);
  });
  return { packed: packArguments(entry.parameters, Buffer.concat(values)), buffers };
}

/** Newer PTX declares every parameter as mere bits, so the C++ type is asked first. */
function scalarTypeOf({ type, bytes, isArray }: Variable, cppType = ''): string | undefined {
  const float = FLOAT_OF[cppType];
  if (float || isArray) return float;
  return type[0] === 'f' ? type : type[0] === 'b' && !cppType && bytes === 4 ? undefined : `i${8 * bytes}`;
}

function makeBuffer(device: Device, arg: BufferArgument, seed: number): Bound['buffers'][number] {
  const contents = arg.kind === 'file' ? readNpy(arg.path) : undefined;
  const bytes = contents?.length ?? (arg.kind === 'buffer' ? arg.length * ELEMENT_TYPES[arg.type]!.bytes : 0);
  if (bytes > device.freeBytes())
    throw new MemlaneError(
      `${arg.text} needs ${bytes} bytes, and ${device.freeBytes()} are free`,
      'use a smaller buffer',
    );
  const address = device.allocate(bytes);
  if (arg.kind === 'file') device.write(address, contents!);
  else {
    const { fill } = arg;
    const element = ELEMENT_TYPES[arg.type]!;
    const random = seededRandom(seed);
    // Random integers are valid indices into a buffer of the same length, unless the type is too narrow.
    const [low, high] =
      fill.kind === 'random'
        ? [fill.low ?? 0, fill.high ?? (element.isFloat ? 1 : Math.min(arg.length, 2 ** (8 * element.bytes)))]
        : [0, 0];
    const next = (): number | bigint => (fill.kind === 'value' ? fill.value : low + random() * (high - low));
    const chunk = Buffer.alloc(Math.min(bytes, CHUNK_ELEMENTS * element.bytes));
    for (let done = 0; done < bytes; done += chunk.length) {
      // Repeated indices would make a gather look cached.
      const isStale = fill.kind === 'random' ? done === 0 || !element.isFloat : done === 0 && fill.value !== 0n;
      for (let at = 0; isStale && at < chunk.length; at += element.bytes) {
        const value = next();
        element.write(chunk, at, element.isFloat || typeof value === 'bigint' ? value : Math.floor(value));
      }
      device.write(address + BigInt(done), chunk.subarray(0, bytes - done));
    }
  }
  return { name: arg.text, address, bytes, type: arg.kind === 'file' ? 'u8' : arg.type };
}
