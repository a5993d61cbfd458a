// Between global and shared memory, and within shared.
#include "tiles.cuh"

template <class Word>
__device__ void moveTile(void *__restrict__ to, const void *__restrict__ from) {
#pragma unroll 16
  for (unsigned k = 0; k < TILE_BYTES / sizeof(Word) / THREADS; k++) {
    static_cast<Word *>(to)[k * THREADS + threadIdx.x] = static_cast<const Word *>(from)[k * THREADS + threadIdx.x];
  }
}

template <bool IsDynamic>
__device__ uint4 *tileOf() {
  extern __shared__ uint4 dynamic[];
  if constexpr (IsDynamic) return dynamic;
  else {
    __shared__ uint4 fixed[TILE_BYTES / 16];
    return fixed;
  }
}

template <class Word, bool IsDynamic>
__device__ void in(const Job &job) {
  uint4 *const tile = tileOf<IsDynamic>();
  loadTiles(job, tile, [&](const char *from) { moveTile<Word>(tile, from); });
}

// Each block fills its tile once, with the source's first words.
template <class Word, bool IsDynamic>
__device__ void out(const Job &job) {
  uint4 *const tile = tileOf<IsDynamic>();
  moveTile<uint4>(tile, job.from);
  __syncthreads();
  forEachTile(job, [&](size_t offset) {
    moveTile<Word>(static_cast<char *>(job.to) + offset, tile);
    __syncthreads();
  });
}

#define WIDTH(bytes, Word)                                                                   \
  KERNEL(in_##bytes, in<Word, false>) KERNEL(in_##bytes##_dynamic, in<Word, true>)           \
  KERNEL(out_##bytes, out<Word, false>) KERNEL(out_##bytes##_dynamic, out<Word, true>)
WIDTH(1, uint8_t) WIDTH(4, unsigned) WIDTH(16, uint4)

// Neighbouring threads read words that are `stride` apart.
extern "C" __global__ void banks(Job job) {
  moveTile<uint4>(tileOf<false>(), job.from);
  __syncthreads();
  const volatile unsigned *const own = reinterpret_cast<unsigned *>(tileOf<false>()) + threadIdx.x % 32 * job.stride;
  unsigned sum = 0;
  for (unsigned turn = 0; turn < job.repeats; turn += 32) {
#pragma unroll
    for (unsigned k = 0; k < 32; k++) sum += own[k];
  }
  report(job, sum);
}
