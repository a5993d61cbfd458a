// Every thread of a block that has not returned must reach the same __syncthreads(). One under a condition that
// differs between threads may hang the kernel, or let threads through early. Likewise, every thread that calls a warp
// function such as __shfl_sync must be in the mask that it gives.
#include "example.h"

__global__ void shift(int *values, int n) {
  __shared__ int tile[256];
  tile[threadIdx.x] = values[threadIdx.x];
  int next = 0;
#ifndef FIXED
  if (threadIdx.x < n) {
    __syncthreads();
    next = tile[threadIdx.x + 1];
  }
#else
  __syncthreads();
  if (threadIdx.x < n) next = tile[threadIdx.x + 1];
#endif
  values[threadIdx.x] = next;
}

int main() {
  shift<<<1, 256>>>(zeros<int>(256), 100);
  cudaDeviceSynchronize();
}
