// Patterns of access.
#include "job.cuh"

extern "C" __global__ void gather(Job job) {
  unsigned sum = 0;
#pragma unroll
  for (unsigned k = 0; k < 8; k++) sum += static_cast<const unsigned *>(job.from)[job.wordFor((blockIdx.x * 8 + k) * THREADS + threadIdx.x)];
  report(job, sum);
}

// Copies `count` rows of `stride` 16-byte words. Successive warps go down a strip that is one warp wide.
extern "C" __global__ void strips(Job job) {
  const unsigned warp = thread() / 32, column = warp / job.count * 32 + threadIdx.x % 32, at = warp % job.count * job.stride + column;
  if (column < job.stride) static_cast<uint4 *>(job.to)[at] = static_cast<const uint4 *>(job.from)[at];
}

constexpr unsigned TABLE_WORDS = 512;
__constant__ unsigned table[TABLE_WORDS];

// Neighbouring threads are `stride` entries apart.
template <class Fetch>
__device__ void lookUp(const Job &job, Fetch fetch) {
  unsigned sum = 0;
#pragma unroll 8
  for (unsigned turn = 0; turn < job.repeats; turn++) sum += fetch((threadIdx.x * job.stride + 32 * turn) % TABLE_WORDS);
  report(job, sum);
}

extern "C" __global__ void look_up_plain(Job job) {
  lookUp(job, [&](unsigned at) { return static_cast<const unsigned *>(job.from)[at]; });
}
extern "C" __global__ void look_up_constant(Job job) {
  lookUp(job, [](unsigned at) { return table[at]; });
}
extern "C" __global__ void look_up_texture(Job job) {
  lookUp(job, [&](unsigned at) { return tex2D<unsigned>(job.handle, at, 0); });
}
