// Trilinear sampling of a field that stays in linear memory, where any kernel can rewrite it with plain stores: in
// software, for each layout, and through a 2D texture, which leaves only the blend between slices to software.
#include <cstdio>

#include "../kernels/layouts.cuh"

constexpr unsigned SIDE = 32;

template <class Layout>
__global__ void update(float *field, Layout layout) {
  const unsigned x = threadIdx.x, y = blockIdx.x, z = blockIdx.y;
  field[layout.index(x, y, z)] = x + 10 * y + 100 * z;
}

template <class Field, class Layout>
__global__ void probe(Field field, Layout layout) {
  printf("%g\n", memlane::sample(field, layout, 1.0f, 2.0f, 3.0f));  // 265.5
}

template <class Layout>
float *makeAndProbe(const Layout &layout) {
  float *field;
  cudaMalloc(&field, layout.size() * sizeof(float));
  update<<<dim3(SIDE, SIDE), SIDE>>>(field, layout);
  probe<<<1, 1>>>(field, layout);
  return field;
}

int main() {
  cudaFree(makeAndProbe(memlane::RowMajor(SIDE, SIDE, SIDE)));
  cudaFree(makeAndProbe(memlane::Tiled(SIDE, SIDE, SIDE)));
  cudaFree(makeAndProbe(memlane::Morton(SIDE, SIDE, SIDE)));
  cudaFree(makeAndProbe(memlane::Hilbert(SIDE, SIDE, SIDE)));

  const memlane::Atlas atlas(SIDE, SIDE, SIDE);
  float *const field = makeAndProbe(atlas);
  cudaResourceDesc resource = {cudaResourceTypePitch2D};
  resource.res.pitch2D = {field, cudaCreateChannelDesc<float>(), atlas.pitch, atlas.rows(), atlas.pitch * sizeof(float)};
  const cudaTextureDesc sampling = {{cudaAddressModeClamp, cudaAddressModeClamp}, cudaFilterModeLinear};
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
  probe<<<1, 1>>>(texture, atlas);
  cudaDeviceSynchronize();
  cudaDestroyTextureObject(texture), cudaFree(field);
  return cudaGetLastError();
}
