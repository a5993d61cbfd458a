// Global to shared memory with cp.async, which needs compute capability 8.0.
#include <cuda_pipeline.h>

#include "tiles.cuh"

template <unsigned Bytes>
__device__ void in(const Job &job) {
  __shared__ uint4 tile[TILE_BYTES / 16];
  loadTiles(job, tile, [&](const char *from) {
#pragma unroll
    for (unsigned k = 0, at = threadIdx.x * Bytes; k < TILE_BYTES / THREADS / Bytes; k++, at += THREADS * Bytes) {
      __pipeline_memcpy_async(reinterpret_cast<char *>(tile) + at, from + at, Bytes);
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
  });
}
KERNEL(in_4, in<4>) KERNEL(in_16, in<16>)
