// The time of one load, where each must wait for the one before.
#include "job.cuh"

constexpr unsigned LINE_WORDS = 32;

// Each of `count` cache lines, a power of two, names the next on one scattered round trip through them all.
extern "C" __global__ void link_lines(Job job) {
  if (thread() < job.count) static_cast<unsigned *>(job.to)[thread() * LINE_WORDS] = (thread() * job.stride + 1) & (job.count - 1);
}

__device__ inline unsigned nanoseconds() {
  unsigned now;
  asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(now)::"memory");
  return now;
}

// One block draws the lines into the caches, as far as they fit. Then one thread follows them from `offset`.
extern "C" __global__ void chase(Job job) {
  const unsigned *const lines = static_cast<const unsigned *>(job.from);
  unsigned sum = 0;
#pragma unroll 8
  for (unsigned line = threadIdx.x; line < job.count; line += blockDim.x) sum += lines[line * LINE_WORDS];
  if (__syncthreads_or(sum == 0x5bd1e995 && job.stride) || threadIdx.x > 0) return;
  unsigned line = job.offset;
  const unsigned start = nanoseconds();
#pragma unroll 8
  for (unsigned turn = 0; turn < job.repeats; turn++) line = lines[line * LINE_WORDS];
  job.totals[0] = line;
  job.totals[1] = nanoseconds() - start;
}
