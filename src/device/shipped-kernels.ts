import { shippedPtx } from '../ptx/files.js';
import { remember } from '../system/collections.js';
import type { Device, DeviceKernel, DeviceModule } from './device.js';

/** The PTX files of kernels/ on one device, each loaded at its first use. */
export class ShippedKernels {
  private readonly modules = new Map<string, DeviceModule>();
  private readonly kernels = new Map<string, DeviceKernel>();

  constructor(private readonly device: Device) {}

  module(file: string): DeviceModule {
    return remember(this.modules, file, () => this.device.load(shippedPtx(file)));
  }

  kernel(file: string, name: string): DeviceKernel {
    return remember(this.kernels, `${file} ${name}`, () => this.module(file).kernel(name));
  }
}
