// Converts every half and many floats to fp8, and every fp8 back, and counts where the device differs from the host.
#include <cuda_fp8.h>

#include <cstdio>
#include <cstring>

constexpr unsigned COUNT = 1 << 16;

__host__ __device__ float floatFrom(unsigned bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

struct Answers { unsigned short fromFloats, fromHalves; __half2_raw back; };

__host__ __device__ Answers convert(unsigned i, __nv_fp8_interpretation_t format) {
  // Every tie of either format, and a value just past each.
  const float2 floats = {floatFrom(i << 16), floatFrom(i << 16 | 1)};
  __half2_raw halves;
  halves.x = i, halves.y = ~i;
  return {__nv_cvt_float2_to_fp8x2(floats, __NV_SATFINITE, format), __nv_cvt_halfraw2_to_fp8x2(halves, __NV_SATFINITE, format),
          __nv_cvt_fp8x2_to_halfraw2(i, format)};
}

__global__ void convertAll(Answers *answers, __nv_fp8_interpretation_t format) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  answers[i] = convert(i, format);
}

int main() {
  Answers *answers;
  cudaMallocManaged(&answers, COUNT * sizeof *answers);
  for (auto format : {__NV_E4M3, __NV_E5M2}) {
    convertAll<<<COUNT / 256, 256>>>(answers, format);
    cudaDeviceSynchronize();
    int wrong = 0;
    for (unsigned i = 0; i < COUNT; i++) {
      const Answers expected = convert(i, format);
      wrong += memcmp(&expected, answers + i, sizeof expected) != 0;
    }
    printf("%d\n", wrong);
  }
}
