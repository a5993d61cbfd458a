// Converts a field between row-major order and the tiled, Morton and Hilbert layouts.
//
// All three keep each aligned cube of 8 by 8 by 8 together. A block takes a strip of such cubes, 256 bytes wide, and
// holds it in shared memory in the layout's order, so that both sides move in long runs.
#pragma once
#include "axes.cuh"
#include "layouts.cuh"

namespace memlane {

constexpr unsigned STRIP_BYTES = 256, CUBE = 512;

enum class Order : unsigned { TILED, MORTON, HILBERT };

struct Relayout {
  char *bricks, *rows;
  size_t pitch, slicePitch;
  Bricks layout;
  Order order;
  unsigned isAligned;    // Whether every row is whole, aligned words.
  Divisor across, down;  // In strips.
};

// The places in a cube of a column of its elements, along z.
__device__ inline void placesOf(Order order, unsigned x, unsigned y, unsigned orientation, unsigned (&places)[8]) {
  auto each = [&](auto within) {
#pragma unroll
    for (unsigned z = 0; z < 8; z++) places[z] = within(z);
  };
  if (order == Order::TILED) each([&](unsigned z) { return Tiled::within(x, y, z); });
  else if (order == Order::MORTON) each([&](unsigned z) { return Morton::within(x, y, z, 3); });
  else each([&](unsigned z) { unsigned reached = orientation; return Hilbert::descend(x, y, z, 3, 0, reached); });
}

template <class Element, class Word, bool IsToBricks>
__device__ void relayout(const Relayout &job) {
  constexpr unsigned PACK = sizeof(Word) / sizeof(Element), BITS = 8 * sizeof(Element), LANES = STRIP_BYTES / sizeof(Word);
  constexpr unsigned CUBES = LANES * PACK / 8, TURNS = 8 * LANES / THREADS, VECTORS = CUBE * sizeof(Element) / 16;
  __shared__ uint4 strip[CUBES][VECTORS + 1];
  __shared__ uint4 *cubes[CUBES];
  __shared__ unsigned orientations[CUBES];
  const Bricks &layout = job.layout;
  const unsigned above = job.across.divide(blockIdx.x), behind = job.down.divide(above);
  const unsigned left = (blockIdx.x - above * job.across.value) * CUBES * 8, top = (above - behind * job.down.value) * 8, front = behind * 8;
  const unsigned column = threadIdx.x % LANES * PACK, x = left + column, firstRow = threadIdx.x / LANES;

  // A word of each row on the linear side, or as much of it as lies within the field.
  Word words[TURNS][8] = {};
  auto moveRows = [&] {
    char *const corner = job.rows + front * job.slicePitch + (top + firstRow) * job.pitch + size_t(x) * sizeof(Element);
    auto each = [&](auto move) {
#pragma unroll
      for (unsigned k = 0; k < 8 * TURNS; k++) {
        const unsigned down = k / 8 * (THREADS / LANES);
        if (top + firstRow + down < layout.height && front + k % 8 < layout.depth) move(corner + k % 8 * job.slicePitch + down * job.pitch, words[k / 8][k % 8]);
      }
    };
    if (PACK == 1 || job.isAligned) {
      if (x < layout.width) each([](char *at, Word &word) { IsToBricks ? word = *reinterpret_cast<Word *>(at) : *reinterpret_cast<Word *>(at) = word; });
      return;
    }
#pragma unroll 1
    for (unsigned part = 0; part < PACK && x + part < layout.width; part++) {
      each([&](char *at, Word &word) {
        Element &element = reinterpret_cast<Element *>(at)[part];
        if (IsToBricks) word |= Word(element) << part * BITS;
        else element = word >> part * BITS;
      });
    }
  };
  auto moveColumns = [&] {
    Element *const cube = reinterpret_cast<Element *>(strip[column / 8]);
    if (x >= (layout.width + 7) / 8 * 8) return;
#pragma unroll 1
    for (unsigned part = 0; part < PACK; part++) {
#pragma unroll
      for (unsigned turn = 0; turn < TURNS; turn++) {
        unsigned places[8];
        placesOf(job.order, column + part, firstRow + turn * (THREADS / LANES), orientations[column / 8], places);
#pragma unroll
        for (unsigned z = 0; z < 8; z++) {
          if (IsToBricks) cube[places[z]] = words[turn][z] >> part * BITS;
          else words[turn][z] |= Word(cube[places[z]]) << part * BITS;
        }
      }
    }
  };
  auto moveCubes = [&] {
    constexpr unsigned COUNT = CUBES * VECTORS / THREADS;
    uint4 vectors[COUNT];
#pragma unroll
    for (unsigned k = 0; k < 2 * COUNT; k++) {
      const unsigned at = k % COUNT * THREADS + threadIdx.x, cube = at / VECTORS;
      if (left + 8 * cube >= layout.width) continue;
      if (k < COUNT) vectors[k] = IsToBricks ? strip[cube][at % VECTORS] : __ldg(&cubes[cube][at % VECTORS]);
      else (IsToBricks ? cubes[cube] : strip[cube])[at % VECTORS] = vectors[k - COUNT];
    }
  };

  if (IsToBricks) moveRows();
  if (threadIdx.x < CUBES) {
    const unsigned at = left + 8 * threadIdx.x;
    unsigned orientation = 0;
    const size_t start = job.order == Order::HILBERT ? Hilbert(layout).cubeAt(at, top, front, 3, orientation) : Morton(layout).index(at, top, front);
    cubes[threadIdx.x] = reinterpret_cast<uint4 *>(job.bricks + start * sizeof(Element));
    orientations[threadIdx.x] = orientation;
  }
  __syncthreads();
  if (IsToBricks) moveColumns(), __syncthreads(), moveCubes();
  else moveCubes(), __syncthreads(), moveColumns(), moveRows();
}

#define MEMLANE_BRICKS(bytes, ...)                                                                          \
  extern "C" __global__ void memlane_bricks_to_##bytes(Relayout job) { relayout<__VA_ARGS__, true>(job); } \
  extern "C" __global__ void memlane_bricks_from_##bytes(Relayout job) { relayout<__VA_ARGS__, false>(job); }
MEMLANE_BRICKS(1, uint8_t, uint32_t)
MEMLANE_BRICKS(2, uint16_t, uint32_t)
MEMLANE_BRICKS(4, uint32_t, uint32_t)
MEMLANE_BRICKS(8, uint64_t, uint64_t)
#undef MEMLANE_BRICKS

// Lays out a row-major field of floats. `layout` is the Tiled, Morton or Hilbert that `order` names.
inline cudaError_t copyToBricks(float *to, const float *from, const Bricks &layout, Order order, cudaStream_t stream = nullptr) {
  const size_t pitch = layout.width * sizeof(float);
  const Relayout job = {reinterpret_cast<char *>(to), reinterpret_cast<char *>(const_cast<float *>(from)), pitch, pitch * layout.height,
                        layout, order, true, Divisor::of((pitch - 1) / STRIP_BYTES + 1), Divisor::of((layout.height + 7) / 8)};
  memlane_bricks_to_4<<<job.across.value * job.down.value * ((layout.depth + 7) / 8), THREADS, 0, stream>>>(job);
  return cudaGetLastError();
}

}  // namespace memlane
