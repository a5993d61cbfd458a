// A transpose through a tile of WIDTH by HEIGHT. SKIPS=1 is fast and wrong, for `memlane tune` to reject.
__global__ void __launch_bounds__(THREADS) transpose(float *to, const float *from, unsigned side) {
  __shared__ float tile[HEIGHT][WIDTH + PADDING];
  const unsigned left = blockIdx.x * WIDTH, top = blockIdx.y * HEIGHT;
  if (SKIPS && left > top) return;
#pragma unroll
  for (unsigned k = 0, at = threadIdx.x; k < WIDTH * HEIGHT / THREADS; k++, at += THREADS) {
    tile[at / WIDTH][at % WIDTH] = from[(top + at / WIDTH) * side + left + at % WIDTH];
  }
  __syncthreads();
#pragma unroll
  for (unsigned k = 0, at = threadIdx.x; k < WIDTH * HEIGHT / THREADS; k++, at += THREADS) {
    to[(left + at / HEIGHT) * side + top + at % HEIGHT] = tile[at % HEIGHT][at / HEIGHT];
  }
}
