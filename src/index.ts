/// <reference lib="esnext.disposable" preserve="true" />
export type { ElementName, GpuArray, HostArray, HostData, Slice } from './move/array.js';
export type { CopyPlan } from './move/copier.js';
export { ChunkError, DisposedError, ElementTypeError, OutOfMemoryError, ShapeError } from './move/errors.js';
export type { GpuField, Layout } from './move/field.js';
export { type DeviceOptions, type Gpu, openDevice } from './move/gpu.js';
export type { Operand } from './move/operands.js';
export type { Handle } from './move/resource.js';
export type { CopyOptions, GpuEvent, GpuStream } from './move/stream.js';
export type { FileEnd, PipeEnd } from './move/streaming/ends.js';
export type { RowBlocks } from './move/streaming/host-matrix.js';
export type { MatmulOptions } from './move/streaming/matmul.js';
export type { Chunk, PipeOptions } from './move/streaming/pipe.js';
export type { GpuKernel, GpuModule, KernelArgument, LaunchShape } from './move/user-kernels.js';
export type { AddressMode, GpuVolume, VolumeOptions } from './move/volume.js';
export { MemlaneError } from './system/errors.js';
