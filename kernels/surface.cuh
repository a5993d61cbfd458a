// Copies a box into or out of a CUDA array, through its surface.
//
// An array keeps each patch of 64 bytes by 8 rows together, so a warp takes one whole patch. On an H100 that reaches a
// plain copy's rate, where a warp on one row reaches three quarters of it.
#pragma once
#include "axes.cuh"

namespace memlane {

constexpr unsigned PATCH_BYTES = 64, PATCH_ROWS = 8;

// A surface and the box's corner in it, with x in bytes; or, with no surface, linear memory.
struct BoxEnd {
  cudaSurfaceObject_t surface;
  char *memory;
  size_t pitch, slicePitch;
  unsigned x, y, z, isFlat;

  template <class Word>
  __device__ Word read(unsigned byte, unsigned row, unsigned slice) const {
    if (!surface) return *reinterpret_cast<const Word *>(memory + slice * slicePitch + row * pitch + byte);
    return isFlat ? surf2Dread<Word>(surface, x + byte, y + row) : surf3Dread<Word>(surface, x + byte, y + row, z + slice);
  }

  template <class Word>
  __device__ void write(Word word, unsigned byte, unsigned row, unsigned slice) const {
    if (!surface) *reinterpret_cast<Word *>(memory + slice * slicePitch + row * pitch + byte) = word;
    else if (isFlat) surf2Dwrite(word, surface, x + byte, y + row);
    else surf3Dwrite(word, surface, x + byte, y + row, z + slice);
  }
};

struct BoxCopy {
  BoxEnd to, from;
  unsigned bytes, rows, slices;
  unsigned bytesBefore, rowsBefore;  // How far into its first patch the box starts.
  Divisor across, down;              // In patches.
};

// Where a thread's first word lies in the box. Before the box's start, `byte` and `row` wrap around.
struct Place {
  unsigned byte, row, slice;

  __device__ Place(const BoxCopy &job, unsigned wordBytes) {
    const unsigned lanes = PATCH_BYTES / wordBytes, patch = blockIdx.x * (THREADS / 32) + threadIdx.x / 32, above = job.across.divide(patch);
    slice = job.down.divide(above);
    byte = (patch - above * job.across.value) * PATCH_BYTES + threadIdx.x % lanes * wordBytes - job.bytesBefore;
    row = (above - slice * job.down.value) * PATCH_ROWS + threadIdx.x % 32 / lanes - job.rowsBefore;
  }
};

template <class Word>
__device__ void copyPatch(const BoxCopy &job) {
  constexpr unsigned LANES = PATCH_BYTES / sizeof(Word), TURNS = LANES * PATCH_ROWS / 32;
  const auto [byte, first, slice] = Place(job, sizeof(Word));
  if (slice >= job.slices || byte >= job.bytes) return;
  Word words[TURNS];
#pragma unroll
  for (unsigned k = 0, row = first; k < TURNS; k++, row += 32 / LANES) {
    if (row < job.rows) words[k] = job.from.read<Word>(byte, row, slice);
  }
#pragma unroll
  for (unsigned k = 0, row = first; k < TURNS; k++, row += 32 / LANES) {
    if (row < job.rows) job.to.write(words[k], byte, row, slice);
  }
}

// From linear memory whose rows are not whole, aligned words. It reads the aligned words around each, and shifts them.
extern "C" __global__ void memlane_surface_shifted(BoxCopy job) {
  const auto [byte, first, slice] = Place(job, 4);
  const int start = max(0, -int(byte)), end = min(4, int(job.bytes - byte));
  if (slice >= job.slices || start >= end) return;
  unsigned words[4];
#pragma unroll
  for (unsigned k = 0, row = first; k < 4; k++, row += 2) {
    const uintptr_t at = uintptr_t(job.from.memory) + slice * job.from.slicePitch + row * job.from.pitch + int(byte);
    auto holding = [&](int offset) { return __ldg(reinterpret_cast<const unsigned *>((at + offset) & ~uintptr_t(3))); };
    if (row < job.rows) words[k] = __funnelshift_r(holding(start), holding(end - 1), 8 * at);
  }
#pragma unroll
  for (unsigned k = 0, row = first; k < 4; k++, row += 2) {
    if (row >= job.rows) continue;
    if (end - start == 4) job.to.write(words[k], byte, row, slice);
#pragma unroll 1
    for (int part = start; part < end && end - start < 4; part++) job.to.write(uint8_t(words[k] >> 8 * part), byte + part, row, slice);
  }
}

extern "C" __global__ void memlane_surface_2(BoxCopy job) { copyPatch<unsigned short>(job); }
extern "C" __global__ void memlane_surface_4(BoxCopy job) { copyPatch<unsigned>(job); }
extern "C" __global__ void memlane_surface_8(BoxCopy job) { copyPatch<uint2>(job); }
extern "C" __global__ void memlane_surface_16(BoxCopy job) { copyPatch<uint4>(job); }

// Fills a 3D array, made with cudaArraySurfaceLoadStore, from memory with no gaps. Rows are whole words of 4 bytes.
inline cudaError_t copyToSurface(cudaSurfaceObject_t to, const void *from, unsigned rowBytes, unsigned rows, unsigned slices,
                                 cudaStream_t stream = nullptr) {
  const size_t bits = uintptr_t(from) | rowBytes;
  if (bits % 4 || !rowBytes || !rows || !slices) return cudaErrorInvalidValue;
  const BoxCopy job = {{to}, {0, static_cast<char *>(const_cast<void *>(from)), rowBytes, size_t(rowBytes) * rows}, rowBytes, rows, slices, 0, 0,
                       Divisor::of((rowBytes - 1) / PATCH_BYTES + 1), Divisor::of((rows - 1) / PATCH_ROWS + 1)};
  const unsigned blocks = (job.across.value * job.down.value * slices - 1) / (THREADS / 32) + 1;
  (bits % 16 ? memlane_surface_4 : memlane_surface_16)<<<blocks, THREADS, 0, stream>>>(job);
  return cudaGetLastError();
}

}  // namespace memlane
