import {
  boxCopy,
  FORMATS,
  NORMALIZED_COORDINATES,
  READ_AS_INTEGER,
  RESOURCE_BYTES,
  RESOURCE_TYPE,
  SAMPLING_BYTES,
} from '../../cuda/textures.js';
import type { Triple } from '../../gpus/shape.js';
import {
  ADDRESS_MODES,
  elementBytes,
  type Format,
  type Image,
  imageBytes,
  PLAIN_SAMPLING,
  type Texture,
} from '../../gpus/texture.js';
import { sizeAt, sizesAt } from '../../runtime/call.js';
import { type RemoteDriver, UnreadableError } from './remote-driver.js';
import type { RemoteMemory } from './remote-memory.js';

function unreadable(): never {
  throw new UnreadableError('it uses a texture of a kind that replay cannot read');
}

function formatAt(struct: Buffer, at: number): Format {
  const [kind, channelBytes] = FORMATS[struct.readUInt32LE(at)] ?? unreadable();
  return { kind, channelBytes, channels: struct.readUInt32LE(at + 4) };
}

/** An array's layout is the driver's secret, so it is read through copies of its rows. */
function arrayImage(driver: RemoteDriver, memory: RemoteMemory, array: bigint): Image {
  const description = driver.describe('cuArray3DGetDescriptor_v2', 40, array) ?? unreadable();
  const format = formatAt(description, 24);
  const extent = sizesAt(description, 0).map((size) => size || 1) as Triple;
  const shape = { ...format, extent, pitch: extent[0] * elementBytes(format), address: 0n };
  const { pitch } = shape;
  const read = (offset: number, into: Uint8Array): void => {
    for (let done = 0; done < into.length; ) {
      const [x, row, left] = [(offset + done) % pitch, Math.floor((offset + done) / pitch), into.length - done];
      const [y, z] = [row % extent[1], Math.floor(row / extent[1])];
      const width = Math.min(pitch - x, left);
      const height = width === pitch ? Math.min(Math.floor(left / pitch), extent[1] - y) : 1;
      const results = { address: BigInt(driver.results), pitch: width, rowsPerSlice: height };
      const copy = boxCopy(results, { array, origin: [x, y, z] }, [width, height, 1], 'host');
      driver.fetch(into.subarray(done, done + width * height), 'cuMemcpy3DAsync_v2', copy);
      done += width * height;
    }
  };
  return { ...shape, address: memory.invent('a CUDA array', imageBytes(shape), read).address };
}

/** A texture or surface object of the program's, as the emulator describes one. */
export function remoteTexture(driver: RemoteDriver, memory: RemoteMemory, handle: bigint, isSurface: boolean): Texture {
  const resource =
    driver.describe(isSurface ? 'cuSurfObjectGetResourceDesc' : 'cuTexObjectGetResourceDesc', RESOURCE_BYTES, handle) ??
    unreadable();
  const [type, address] = [resource.readUInt32LE(0), resource.readBigUInt64LE(8)];
  let image: Image;
  if (type === RESOURCE_TYPE.array) image = arrayImage(driver, memory, address);
  else if (type === RESOURCE_TYPE.linear) {
    const format = formatAt(resource, 16);
    image = { ...format, address, extent: [Math.floor(sizeAt(resource, 24) / elementBytes(format)), 1, 1], pitch: 0 };
  } else if (type === RESOURCE_TYPE.pitched) {
    image = {
      ...formatAt(resource, 16),
      address,
      extent: [sizeAt(resource, 24), sizeAt(resource, 32), 1],
      pitch: sizeAt(resource, 40),
    };
  } else return unreadable();
  if (isSurface) return { ...image, ...PLAIN_SAMPLING, isBuffer: false };
  const sampling = driver.describe('cuTexObjectGetTextureDesc', SAMPLING_BYTES, handle) ?? unreadable();
  const intAt = (index: number): number => sampling.readUInt32LE(4 * index);
  return {
    ...image,
    isBuffer: type === RESOURCE_TYPE.linear,
    addressModes: [0, 1, 2].map((axis) => ADDRESS_MODES[intAt(axis)]!),
    isFiltered: intAt(3) === 1 && type !== RESOURCE_TYPE.linear,
    readsNormalized: !(intAt(4) & READ_AS_INTEGER),
    hasNormalizedCoordinates: (intAt(4) & NORMALIZED_COORDINATES) !== 0,
    border: [10, 11, 12, 13].map(intAt),
  };
}
