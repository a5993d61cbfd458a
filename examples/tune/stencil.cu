// A five-point stencil, where a thread takes ROWS by COLUMNS points. SKIPS=1 is fast and wrong, for `memlane tune` to reject.
__global__ void __launch_bounds__(BLOCK_X *BLOCK_Y) stencil(float *__restrict__ to, const float *__restrict__ from, int side) {
  const int left = blockIdx.x * BLOCK_X * COLUMNS + threadIdx.x, top = (blockIdx.y * BLOCK_Y + threadIdx.y) * ROWS;
  auto at = [&](int x, int y) { return from[min(max(y, 0), side - 1) * side + min(max(x, 0), side - 1)]; };
#pragma unroll
  for (int k = 0; k < ROWS * COLUMNS; k++) {
    const int x = left + k % COLUMNS * BLOCK_X, y = top + k / COLUMNS;
    to[y * side + x] = SKIPS ? at(x, y) : 0.2f * (at(x, y) + at(x - 1, y) + at(x + 1, y) + at(x, y - 1) + at(x, y + 1));
  }
}
