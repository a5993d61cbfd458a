import {
  ADDRESS_MODES,
  elementBytes,
  type Image,
  imageBytes,
  PLAIN_SAMPLING,
  type Texture,
} from '../../gpus/texture.js';
import { UnsupportedError } from '../../system/errors.js';
import { type Call, fail, sizeAt } from '../call.js';
import type { Context, Handlers } from '../context.js';
import { FORMAT_BYTES, formatOf } from './arrays.js';

const [ARRAY, MIPMAPPED, LINEAR] = [0, 1, 2];

/** From a cudaResourceDesc. */
function imageOf(call: Call, { arrays, memory }: Context): Image & { isBuffer: boolean } {
  const resource = call.struct(1, 64);
  const [type, address] = [resource.readInt32LE(0), resource.readBigUInt64LE(8)];
  if (type === MIPMAPPED) throw new UnsupportedError('a mipmapped texture');
  if (type === ARRAY) {
    const { block, description, ...image } = arrays.get(address);
    return { ...image, isBuffer: false };
  }
  const format = formatOf(resource.subarray(16, 16 + FORMAT_BYTES));
  const isBuffer = type === LINEAR;
  const width = isBuffer ? Math.floor(sizeAt(resource, 40) / elementBytes(format)) : sizeAt(resource, 40);
  const image: Image = {
    ...format,
    address,
    extent: [width, isBuffer ? 1 : sizeAt(resource, 48), 1],
    pitch: isBuffer ? 0 : sizeAt(resource, 56),
  };
  if (!memory.holderOf(address, imageBytes(image))) fail('cudaErrorInvalidValue', 'a texture needs device memory');
  return { ...image, isBuffer };
}

function add(call: Call, { setting }: Context, texture: Texture): void {
  call.giveWords(0, setting.emulator.addTexture(texture));
}

const destroy = (call: Call, { setting }: Context): void => void setting.emulator.textures.delete(call.pointer(0));

export const TEXTURE_CALLS: Handlers = {
  cudaCreateTextureObject(call, context) {
    const image = imageOf(call, context);
    const sampling = call.struct(2, 44);
    const intAt = (index: number): number => sampling.readUInt32LE(4 * index);
    const [isFiltered, readsNormalized] = [intAt(3) === 1 && !image.isBuffer, intAt(4) === 1];
    if (call.pointer(3) !== 0n || intAt(5) !== 0)
      throw new UnsupportedError('a texture with a resource view or sRGB conversion');
    if (readsNormalized && (image.kind === 'float' || image.channelBytes === 4)) fail('cudaErrorInvalidNormSetting');
    if (isFiltered && image.kind !== 'float' && !readsNormalized) fail('cudaErrorInvalidFilterSetting');
    add(call, context, {
      ...image,
      isFiltered,
      readsNormalized,
      addressModes: [0, 1, 2].map((axis) => ADDRESS_MODES[intAt(axis)] ?? fail('cudaErrorInvalidValue')),
      border: [6, 7, 8, 9].map(intAt),
      hasNormalizedCoordinates: intAt(10) !== 0,
    });
  },
  cudaCreateSurfaceObject: (call, context) => add(call, context, { ...PLAIN_SAMPLING, ...imageOf(call, context) }),
  cudaDestroyTextureObject: destroy,
  cudaDestroySurfaceObject: destroy,
};
