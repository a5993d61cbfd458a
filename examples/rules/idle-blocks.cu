// The first number of a launch counts blocks. Given the number of items instead, a guarded kernel still computes the
// right result, but the GPU starts hundreds of blocks for each one that works.
#include "example.h"

__global__ void halve(float *values, int n) {
  if (thread() < n) values[thread()] /= 2;
}

int main() {
  const int n = MILLION;
#ifndef FIXED
  halve<<<n, 256>>>(zeros<float>(n), n);
#else
  halve<<<(n + 255) / 256, 256>>>(zeros<float>(n), n);
#endif
  cudaDeviceSynchronize();
}
