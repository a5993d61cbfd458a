import type { Device, DeviceEvent } from '../device/device.js';
import { remember } from '../system/collections.js';

const events = new WeakMap<Device, [DeviceEvent, DeviceEvent]>();

/** The seconds that the device spends on what `enqueue` queues. */
export async function timeOnDevice(device: Device, enqueue: () => void): Promise<number> {
  const [start, end] = remember(events, device, () => [device.createEvent(), device.createEvent()]);
  device.record(start);
  enqueue();
  device.record(end);
  await device.synchronize();
  return device.secondsBetween(start, end);
}
