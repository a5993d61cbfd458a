// The ways that people write a copy kernel.
#include "job.cuh"

// A thread's words are a block apart, and it loads them all before it stores any.
template <class Word, unsigned PerThread, bool HasBarrier = false>
__device__ void flat(const Job &job) {
  const unsigned first = blockIdx.x * blockDim.x * PerThread + threadIdx.x;
  Word words[PerThread];
  if (first >= job.count) return;
#pragma unroll
  for (unsigned k = 0; k < PerThread; k++) words[k] = static_cast<const Word *>(job.from)[first + k * blockDim.x];
  if (HasBarrier) __syncthreads();
#pragma unroll
  for (unsigned k = 0; k < PerThread; k++) static_cast<Word *>(job.to)[first + k * blockDim.x] = words[k];
}

template <class Word>
__device__ void looping(const Job &job) {
#pragma unroll 1
  for (unsigned at = thread(); at < job.count; at += gridDim.x * blockDim.x) static_cast<Word *>(job.to)[at] = static_cast<const Word *>(job.from)[at];
}

#define WIDTH(bytes, Word)                                                                          \
  KERNEL(copy_##bytes##x1, flat<Word, 1>) KERNEL(copy_##bytes##x2, flat<Word, 2>)                   \
  KERNEL(copy_##bytes##x4, flat<Word, 4>) KERNEL(copy_##bytes##x8, flat<Word, 8>)                   \
  KERNEL(barrier_##bytes, flat<Word, 1, true>) KERNEL(loop_##bytes, looping<Word>)
WIDTH(1, uint8_t) WIDTH(2, uint16_t) WIDTH(4, unsigned) WIDTH(8, uint2) WIDTH(16, uint4)

// A matrix of 4-byte words with `stride` columns, under a 2D grid.
extern "C" __global__ void shaped(Job job) {
  const unsigned at = (blockIdx.y * blockDim.y + threadIdx.y) * job.stride + thread();
  static_cast<unsigned *>(job.to)[at] = static_cast<const unsigned *>(job.from)[at];
}

// `count` 16-byte words, going round and round the first `mask` + 1.
template <unsigned PerThread>
__device__ void readWords(const Job &job) {
  unsigned sum = 0;
#pragma unroll
  for (unsigned k = 0; k < PerThread; k++) {
    sum += sumOf(static_cast<const uint4 *>(job.from)[((blockIdx.x * PerThread + k) * THREADS + threadIdx.x) & job.mask]);
  }
  report(job, sum);
}
KERNEL(read_1, readWords<1>) KERNEL(read_4, readWords<4>) KERNEL(read_16, readWords<16>)

extern "C" __global__ void write_words(Job job) {
  const unsigned at = 4 * thread();
  static_cast<uint4 *>(job.to)[thread()] = {noise(at), noise(at + 1), noise(at + 2), noise(at + 3)};
}
