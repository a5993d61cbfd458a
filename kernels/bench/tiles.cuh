// Global memory to shared, a tile at a time. The grid goes `repeats` times over `count` tiles, a power of two.
#pragma once
#include "job.cuh"

constexpr unsigned TILE_BYTES = 16384;

template <class Work>
__device__ void forEachTile(const Job &job, Work work) {
  for (unsigned turn = blockIdx.x; turn < job.count * job.repeats; turn += gridDim.x) work(size_t(turn & (job.count - 1)) * TILE_BYTES);
}

// A timed run looks at one word of each tile, which is enough to keep the loads.
template <class Load>
__device__ void loadTiles(const Job &job, const uint4 *tile, Load load) {
  unsigned sum = 0;
  forEachTile(job, [&](size_t offset) {
    load(static_cast<const char *>(job.from) + offset);
    __syncthreads();
    for (unsigned at = threadIdx.x ^ 32; at < (job.isChecked ? TILE_BYTES / 16 : 1); at += THREADS) sum += sumOf(tile[at]);
    __syncthreads();
  });
  report(job, sum);
}
