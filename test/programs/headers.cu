// Calls the host function of each header in kernels/, as a C++ user would, and checks it against a plain loop.
#include <cstdio>
#include <cstring>
#include <vector>

#include "../../kernels/batch.cuh"
#include "../../kernels/bricks.cuh"
#include "../../kernels/copy.cuh"
#include "../../kernels/gather.cuh"
#include "../../kernels/matmul.cuh"
#include "../../kernels/shifted.cuh"
#include "../../kernels/staged.cuh"
#include "../../kernels/surface.cuh"
#include "../../kernels/transpose.cuh"

constexpr size_t SIDE = 4096, BYTES = SIDE * SIDE * 4, PIECES = 4096, PIECE = 4096;

int main() {
  std::vector<char> source(BYTES), got(BYTES);
  for (size_t at = 0; at < BYTES; at++) source[at] = at * 2654435761u >> 13;
  char *to, *from;
  memlane::Piece *list;
  cudaMalloc(&to, BYTES), cudaMalloc(&from, BYTES), cudaMalloc(&list, PIECES * sizeof *list);
  cudaMemcpy(from, source.data(), BYTES, cudaMemcpyDefault);
  auto expect = [&](const char *name, size_t bytes, auto origin) {
    cudaMemcpy(got.data(), to, BYTES, cudaMemcpyDefault);
    size_t wrong = 0;
    for (size_t at = 0; at < bytes; at++) wrong += got[at] != source[origin(at)];
    printf("%s %zu\n", name, wrong);
  };
  memlane::copy(to, from, BYTES);
  expect("copy", BYTES, [](size_t at) { return at; });
  memlane::copyShifted(to, from + 5, BYTES - 5);
  expect("shifted", BYTES - 5, [](size_t at) { return at + 5; });
  memlane::copyRows(to, 96, from, 128, 96, BYTES / 128);
  expect("rows", BYTES / 128 * 96, [](size_t at) { return at / 96 * 128 + at % 96; });
  memlane::transposeMatrix(to, from, SIDE, SIDE);
  expect("transpose", BYTES, [](size_t at) { return (at / 4 % SIDE * SIDE + at / 4 / SIDE) * 4 + at % 4; });
  std::vector<memlane::Piece> pieces;
  for (size_t i = 0; i < PIECES; i++) pieces.push_back({double(uintptr_t(to + i * PIECE)), double(uintptr_t(from + 2 * i * PIECE)), PIECE});
  cudaMemcpy(list, pieces.data(), PIECES * sizeof *list, cudaMemcpyDefault);
  memlane::copyBatch(list, PIECES);
  expect("batch", PIECES * PIECE, [](size_t at) { return at + at / PIECE * PIECE; });
  constexpr size_t CHUNK = 16 * 130001;
  char *pinned;
  cudaMallocHost(&pinned, CHUNK);
  memcpy(pinned, source.data() + 7, CHUNK);
  memlane::copyStaged((uint4 *)to, (uint4 *)pinned, CHUNK / 16);
  expect("staged", CHUNK, [](size_t at) { return at + 7; });

  const memlane::Hilbert curve(256, 256, 256);
  std::vector<unsigned> origins(curve.size());
  for (unsigned at = 0; at < origins.size(); at++) origins[curve.index(at % 256, at / 256 % 256, at / 65536)] = at;
  memlane::copyToBricks((float *)to, (float *)from, curve, memlane::Order::HILBERT);
  expect("bricks", BYTES, [&](size_t at) { return origins[at / 4] * size_t(4) + at % 4; });

  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource = {cudaResourceTypeArray};
  cudaMemcpy3DParms back = {};
  cudaSurfaceObject_t surface;
  cudaMalloc3DArray(&resource.res.array.array, &format, back.extent = {256, 256, 64}, cudaArraySurfaceLoadStore);
  cudaCreateSurfaceObject(&surface, &resource);
  memlane::copyToSurface(surface, from, 1024, 256, 64);
  back.srcArray = resource.res.array.array, back.dstPtr = {to, 1024, 256, 256}, back.kind = cudaMemcpyDeviceToDevice;
  cudaMemcpy3D(&back);
  expect("surface", BYTES / 4, [](size_t at) { return at; });

  // Small whole numbers, whose sums are exact.
  constexpr unsigned K = 64;
  std::vector<float> factor(SIDE * K), product(SIDE * SIDE);
  for (size_t at = 0; at < factor.size(); at++) factor[at] = source[at];
  cudaMemcpy(from, factor.data(), SIDE * K * 4, cudaMemcpyDefault);
  memlane::matmul((float *)to, (float *)from, (float *)from, SIDE, SIDE, K);
  cudaMemcpy(product.data(), to, BYTES, cudaMemcpyDefault);
  size_t wrong = 0;
  for (size_t at = 0; at < product.size(); at += 101) {
    for (unsigned k = 0; k < K; k++) product[at] -= factor[at / SIDE * K + k] * factor[k * SIDE + at % SIDE];
    wrong += product[at] != 0;
  }
  printf("matmul %zu\n", wrong);
}
