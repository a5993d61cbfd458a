import koffi from 'koffi';
import { call, obtain } from './driver.js';

/** What the driver's management library says of a GPU. Each answer is absent where that GPU or machine has none. */
export interface Monitor {
  driverVersion?: string;
  busyPercent(): number | undefined;
  /** Why the clocks are held down just now. */
  throttles(): string[];
  /** Ask under load, since an idle link slows down. */
  link(): { generation: number; width: number; bestGeneration: number; bestWidth: number } | undefined;
}

/** By nvmlClocksThrottleReasons. */
const THROTTLES: [bits: number, reason: string][] = [
  [0x02, 'its clock settings'],
  [0x04, 'its power limit'],
  [0x60, 'its temperature'],
  [0x88, "the hardware's own slowdown"],
];

export function openMonitor(): Monitor | undefined {
  let library: ReturnType<typeof koffi.load>;
  try {
    library = koffi.load(process.platform === 'win32' ? 'nvml.dll' : 'libnvidia-ml.so.1');
  } catch {
    return undefined;
  }
  const text = (fill: (into: Buffer) => unknown): string => {
    const buffer = Buffer.alloc(96);
    fill(buffer);
    return buffer.toString('utf8', 0, buffer.indexOf(0));
  };
  // NVML numbers the GPUs in its own way.
  const bus = text((into) => call('cuDeviceGetPCIBusId', into, into.length, Number(obtain('cuDeviceGet', 0))));
  const handle = new BigUint64Array(1);
  if (
    library.func('int nvmlInit_v2()')() ||
    library.func('int nvmlDeviceGetHandleByPciBusId_v2(const char *, void *)')(bus, handle)
  )
    return undefined;
  const ask = (name: string): number | undefined => {
    const answer = new Uint32Array(2);
    return library.func(`int nvmlDeviceGet${name}(uint64, void *)`)(handle[0], answer) === 0 ? answer[0] : undefined;
  };
  return {
    driverVersion:
      text((into) => library.func('int nvmlSystemGetDriverVersion(void *, uint)')(into, into.length)) || undefined,
    busyPercent: () => ask('UtilizationRates'),
    throttles() {
      const active = ask('CurrentClocksThrottleReasons') ?? 0;
      return THROTTLES.filter(([bits]) => active & bits).map(([, reason]) => reason);
    },
    link() {
      const names = ['CurrPcieLinkGeneration', 'CurrPcieLinkWidth', 'GpuMaxPcieLinkGeneration', 'MaxPcieLinkWidth'];
      const [generation, width, bestGeneration, bestWidth] = names.map(ask);
      return generation && width
        ? { generation, width, bestGeneration: bestGeneration ?? generation, bestWidth: bestWidth ?? width }
        : undefined;
    },
  };
}
