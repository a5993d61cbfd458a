// Kernels for volumes.test.js.
#include "layouts.cuh"

template <class Layout>
__global__ void indices(unsigned *out, Layout given) {
  const Layout built(given.width, given.height, given.depth);
  const unsigned at = blockIdx.x * blockDim.x + threadIdx.x, count = given.width * given.height * given.depth;
  const unsigned x = at % given.width, y = at / given.width % given.height, z = at / given.width / given.height;
  if (at < count) out[at] = given.index(x, y, z) == built.index(x, y, z) ? given.index(x, y, z) : ~0u;
  if (at == 0) out[count] = built.size();
}

template <class Source, class Layout>
__global__ void samples(float *out, const float *points, Source field, Layout layout) {
  const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  out[at] = memlane::sample(field, layout, points[3 * at], points[3 * at + 1], points[3 * at + 2]);
}

#define BOTH(Layout)                                             \
  template __global__ void indices(unsigned *, memlane::Layout); \
  template __global__ void samples(float *, const float *, const float *, memlane::Layout);
BOTH(RowMajor) BOTH(Tiled) BOTH(Morton) BOTH(Hilbert) BOTH(Atlas)
template __global__ void samples(float *, const float *, cudaTextureObject_t, memlane::Atlas);

__global__ void last(float *out, const unsigned char *field, memlane::Hilbert layout) {
  *out = memlane::sample(field, layout, layout.width, layout.height, layout.depth);
}

__global__ void hardware(float *out, const float *points, cudaTextureObject_t volume) {
  const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  out[at] = tex3D<float>(volume, points[3 * at], points[3 * at + 1], points[3 * at + 2]);
}

__global__ void flat(float *out, cudaTextureObject_t volume, float x, float y) { *out = tex2D<float>(volume, x, y); }

__global__ void number(cudaSurfaceObject_t volume) { surf3Dwrite(float(threadIdx.x + 10 * blockIdx.x), volume, 4 * threadIdx.x, 0, blockIdx.x); }

__global__ void blur(cudaSurfaceObject_t to, cudaTextureObject_t from) { surf3Dwrite(tex3D<float>(from, 1, 0.5f, 1), to, 0, 0, 0); }
