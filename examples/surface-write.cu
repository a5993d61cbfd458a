// A field that changes at every step, and is then sampled with trilinear filtering. The kernel that computes it writes
// it straight into the texture's array, through a surface, so no step needs a copy.
#include <cstdio>

constexpr unsigned SIDE = 64;

// An array keeps patches of 64 bytes by 8 rows together, so each warp writes one: 4 threads across, 16 bytes each.
__global__ void update(cudaSurfaceObject_t field, float time) {
  const unsigned x = 4 * (blockIdx.x * 4 + threadIdx.x), y = blockIdx.y * 32 + threadIdx.y, z = blockIdx.z;
  const float first = time + x + y + z;
  surf3Dwrite(make_float4(first, first + 1, first + 2, first + 3), field, x * sizeof(float), y, z);
}

// A kernel must not sample what the same launch writes: the texture cache would not see it.
__global__ void probe(float *total, cudaTextureObject_t field) { *total += tex3D<float>(field, 1.0f, 2.0f, 3.0f); }

int main() {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource = {cudaResourceTypeArray};
  cudaMalloc3DArray(&resource.res.array.array, &format, {SIDE, SIDE, SIDE}, cudaArraySurfaceLoadStore);
  const cudaTextureDesc sampling = {{cudaAddressModeClamp, cudaAddressModeClamp, cudaAddressModeClamp}, cudaFilterModeLinear};
  cudaTextureObject_t texture;
  cudaSurfaceObject_t surface;
  cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
  cudaCreateSurfaceObject(&surface, &resource);

  float *total, result;
  cudaMalloc(&total, sizeof *total);
  cudaMemset(total, 0, sizeof *total);
  for (int step = 0; step < 4; step++) {
    update<<<dim3(SIDE / 16, SIDE / 32, SIDE), dim3(4, 32)>>>(surface, step);
    probe<<<1, 1>>>(total, texture);
  }
  cudaMemcpy(&result, total, sizeof result, cudaMemcpyDeviceToHost);
  printf("%g\n", result);  // 24

  cudaDestroyTextureObject(texture), cudaDestroySurfaceObject(surface), cudaFreeArray(resource.res.array.array), cudaFree(total);
  return cudaGetLastError();
}
