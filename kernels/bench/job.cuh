// What the kernels of `memlane bench` share. src/bench/rig.ts has the same Job and the same noise.
#pragma once
#include <cstdint>

constexpr unsigned THREADS = 256, TOTALS = 16384;

struct Job {
  void *to;
  const void *from;
  unsigned *totals;
  unsigned long long handle;  // A texture or a surface.
  unsigned isChecked;
  unsigned count, mask, stride, offset, repeats;

  // The word that the read numbered `at` takes. A stride of 0 picks at random.
  __device__ unsigned wordFor(unsigned at) const;
};

// The source's 4-byte word at an index. It looks random to the hardware, and any kernel can work it out.
__device__ inline unsigned noise(unsigned at) {
  at = (at ^ at >> 16 ^ 0x9e3779b9) * 0x21f0aaad;
  at = (at ^ at >> 15) * 0x735a2d97;
  return at ^ at >> 15;
}

__device__ inline unsigned Job::wordFor(unsigned at) const { return (stride ? at * stride + offset : noise(at)) & mask; }

__device__ inline unsigned thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Only a checked run adds up what it has read. The compiler cannot know that, so a timed run must read it all too.
__device__ inline void report(const Job &job, unsigned sum) {
  if (job.isChecked || sum == 0x5bd1e995) atomicAdd(&job.totals[thread() % TOTALS], sum);
}

__device__ inline unsigned sumOf(uint4 word) { return word.x + word.y + word.z + word.w; }

#define KERNEL(name, ...) \
  extern "C" __global__ void name(Job job) { __VA_ARGS__(job); }
