// Turns floats into doubles and back, for products that are faster in double precision.
#include "axes.cuh"

template <class To, class From>
__device__ void convert(To *to, const From *from, unsigned count) {
  constexpr unsigned TURNS = 4;
  const unsigned first = blockIdx.x * TURNS * memlane::THREADS + threadIdx.x;
  From values[TURNS];
#pragma unroll
  for (unsigned k = 0; k < 2 * TURNS; k++) {
    const unsigned at = first + k % TURNS * memlane::THREADS;
    if (at >= count) continue;
    if (k < TURNS) values[k] = from[at];
    else to[at] = values[k - TURNS];
  }
}

extern "C" __global__ void memlane_convert_to_f64(double *to, const float *from, unsigned count) { convert(to, from, count); }
extern "C" __global__ void memlane_convert_to_f32(float *to, const double *from, unsigned count) { convert(to, from, count); }
