// A field that is rewritten, and then sampled along rays.
#include "../layouts.cuh"
#include "job.cuh"

struct Ray {
  float3 start, step;
};

template <class Store>
__device__ void update(unsigned width, unsigned height, Store store) {
  const unsigned x = thread(), y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + threadIdx.z;
  store(x, y, z, (noise((z * height + y) * width + x) >> 8) * 0x1p-24f);
}

template <class Sample>
__device__ void march(const Job &job, const Ray *rays, Sample sample) {
  const Ray ray = rays[thread()];
  float sum = 0;
  for (unsigned turn = 0; turn < job.repeats; turn++) {
    sum += sample(ray.start.x + turn * ray.step.x, ray.start.y + turn * ray.step.y, ray.start.z + turn * ray.step.z);
  }
  static_cast<float *>(job.to)[thread()] = sum / job.repeats;
}

#define LAYOUT(name, Layout)                                                                                                          \
  extern "C" __global__ void update_##name(Job job, const Ray *, Layout layout) {                                                     \
    update(layout.width, layout.height, [&](unsigned x, unsigned y, unsigned z, float value) {                                        \
      static_cast<float *>(job.to)[layout.index(x, y, z)] = value;                                                                    \
    });                                                                                                                               \
  }                                                                                                                                   \
  extern "C" __global__ void march_##name(Job job, const Ray *rays, Layout layout) {                                                  \
    march(job, rays, [&](float x, float y, float z) { return memlane::sample(static_cast<const float *>(job.from), layout, x, y, z); }); \
  }
LAYOUT(rowmajor, memlane::RowMajor) LAYOUT(tiled, memlane::Tiled) LAYOUT(morton, memlane::Morton)
LAYOUT(hilbert, memlane::Hilbert) LAYOUT(atlas, memlane::Atlas)

extern "C" __global__ void update_surface(Job job, const Ray *, memlane::RowMajor layout) {
  update(layout.width, layout.height, [&](unsigned x, unsigned y, unsigned z, float value) { surf3Dwrite(value, job.handle, 4 * x, y, z); });
}

extern "C" __global__ void march_3d(Job job, const Ray *rays, memlane::RowMajor) {
  march(job, rays, [&](float x, float y, float z) { return tex3D<float>(job.handle, x, y, z); });
}

extern "C" __global__ void march_2d(Job job, const Ray *rays, memlane::Atlas layout) {
  march(job, rays, [&](float x, float y, float z) { return memlane::sample(job.handle, layout, x, y, z); });
}
