import koffi from 'koffi';
import { once } from '../system/collections.js';
import { MemlaneError } from '../system/errors.js';
import { findCublasFile } from './toolkit.js';

const NAMES = [13, 12].map((major) =>
  process.platform === 'win32' ? `cublas64_${major}.dll` : `libcublas.so.${major}`,
);
const [DEFAULT_MATH, TF32_MATH] = [0, 3];
const GEMM = 'uint64, int, int, int, int, int, const void *, uint64, int, uint64, int, const void *, uint64, int';

/** Row-major matrices with no gaps, on the device. */
export interface Product {
  type: 'f32' | 'f64';
  a: number;
  b: number;
  c: number;
  m: number;
  n: number;
  k: number;
  /** Whether to add to what `c` holds. */
  isAdded: boolean;
}

function load(name?: string): { name: string; library: ReturnType<typeof koffi.load> } | undefined {
  try {
    return name === undefined ? undefined : { name, library: koffi.load(name) };
  } catch {
    return undefined;
  }
}

/** Where the system's loader looks, and then in the toolkit. */
export const findCublas = once(async () => load(NAMES[0]) ?? load(NAMES[1]) ?? load(await findCublasFile()));

/** A cuBLAS handle, in the current context. */
export class Cublas {
  private readonly calls;
  private readonly handle: bigint;

  /** Nothing, where cuBLAS is absent or cannot start, as when it is newer than the driver. */
  static async open(): Promise<Cublas | undefined> {
    const found = await findCublas();
    const handle = new BigUint64Array(1);
    return found?.library.func('int cublasCreate_v2(void *)')(handle) === 0
      ? new Cublas(found.library, handle[0]!)
      : undefined;
  }

  private constructor(library: ReturnType<typeof koffi.load>, handle: bigint) {
    const describe = library.func('const char *cublasGetStatusString(int)');
    const checked = (name: string, parameters: string): ((...args: unknown[]) => void) => {
      const call = library.func(`int ${name}(${parameters})`);
      return (...args) => {
        const status = call(this.handle, ...args);
        if (status !== 0) throw new MemlaneError(`${name} failed: ${describe(status)}`);
      };
    };
    this.handle = handle;
    this.calls = {
      f32: checked('cublasSgemm_v2', GEMM),
      f64: checked('cublasDgemm_v2', GEMM),
      setStream: checked('cublasSetStream_v2', 'uint64, uint64'),
      setMath: checked('cublasSetMathMode', 'uint64, int'),
      destroy: library.func('int cublasDestroy_v2(uint64)'),
    };
  }

  /** cuBLAS is column-major, so it is asked for the transpose: B's times A's. */
  multiply({ type, a, b, c, m, n, k, isAdded }: Product, stream: bigint, allowsTf32 = false): void {
    const Scalar = type === 'f32' ? Float32Array : Float64Array;
    this.calls.setStream(stream);
    this.calls.setMath(allowsTf32 ? TF32_MATH : DEFAULT_MATH);
    this.calls[type](0, 0, n, m, k, Scalar.of(1), b, n, a, k, Scalar.of(Number(isAdded)), c, n);
  }

  close(): void {
    this.calls.destroy(this.handle);
  }
}
