// Data of any size, through a little device memory. Each of three streams has a buffer, and takes every third chunk, so
// one uploads while the second computes and the third downloads. A stream's own order keeps its buffer safe.
#include <algorithm>
#include <cstdio>

constexpr size_t COUNT = 10'000'000, CHUNK = 1 << 20, STREAMS = 3;

__global__ void square(float *values, unsigned count) {
  const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at < count) values[at] *= values[at];
}

int main() {
  // Only pinned memory can be copied while the host goes on.
  float *host, *buffers[STREAMS];
  cudaMallocHost(&host, COUNT * sizeof(float));
  for (size_t at = 0; at < COUNT; at++) host[at] = at % 1001;
  cudaStream_t streams[STREAMS];
  for (size_t turn = 0; turn < STREAMS; turn++) cudaStreamCreate(&streams[turn]), cudaMalloc(&buffers[turn], CHUNK * sizeof(float));

  for (size_t start = 0; start < COUNT; start += CHUNK) {
    const size_t turn = start / CHUNK % STREAMS, count = std::min(CHUNK, COUNT - start);
    cudaMemcpyAsync(buffers[turn], host + start, count * sizeof(float), cudaMemcpyHostToDevice, streams[turn]);
    square<<<(count + 255) / 256, 256, 0, streams[turn]>>>(buffers[turn], count);
    cudaMemcpyAsync(host + start, buffers[turn], count * sizeof(float), cudaMemcpyDeviceToHost, streams[turn]);
  }
  cudaDeviceSynchronize();
  printf("%g\n", host[COUNT - 1]);  // 81

  for (size_t turn = 0; turn < STREAMS; turn++) cudaStreamDestroy(streams[turn]), cudaFree(buffers[turn]);
  cudaFreeHost(host);
  return cudaGetLastError();
}
