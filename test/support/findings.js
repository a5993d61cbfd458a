import { check, file } from './cli.js';

/** Checks one kernel `k`, whose threads know their index as `i`. */
export const checkKernel = (body, shape, n) =>
  check([
    file(
      'kernel.cu',
      `__global__ void k(const float *in, float *out, int n) { int i = blockIdx.x * blockDim.x + threadIdx.x; ${body} }`,
    ),
    '--quick',
    '--launch',
    `k<<<${shape}>>>(f32[1 << 24], f32[1 << 22], ${n})`,
  ]);

export const rulesIn = ({ result }) => result.findings.map(({ rule }) => rule);
export const findingOf = ({ result }, name) => result.findings.find(({ rule }) => rule === name);
export const foldOf = (index) => `float s = 0; for (int k = 0; k < n; k++) s += in[${index}]; out[i] = s;`;
