// Makes the data, and checks it, in the plainest way.
#include "job.cuh"

template <class Work>
__device__ void forEach(const Job &job, Work work) {
  for (unsigned at = thread(); at < job.count; at += gridDim.x * THREADS) work(at);
}

extern "C" __global__ void fill(Job job) {
  forEach(job, [&](unsigned at) { static_cast<unsigned *>(job.to)[at] = noise(at); });
}

extern "C" __global__ void fill_floats(Job job) {
  forEach(job, [&](unsigned at) { static_cast<float *>(job.to)[at] = (noise(at + job.offset) >> 8) * 0x1p-24f; });
}

extern "C" __global__ void count_wrong(Job job) {
  unsigned wrong = 0;
  forEach(job, [&](unsigned at) { wrong += static_cast<const unsigned *>(job.from)[at] != noise(at & job.mask); });
  report(job, wrong);
}

// What a pattern of reads must add up to. It reads no memory.
extern "C" __global__ void expected_sum(Job job) {
  unsigned sum = 0;
  forEach(job, [&](unsigned at) { sum += noise(job.wordFor(at)); });
  report(job, sum);
}

// A chain of multiplications, each waiting for the one before.
extern "C" __global__ void busy(Job job) {
  unsigned value = threadIdx.x;
#pragma unroll 32
  for (unsigned turn = 0; turn < job.repeats; turn++) value = value * value + job.stride;
  report(job, value);
}
