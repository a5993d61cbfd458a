// Finds the first element in which a variant's output differs from the original's, for `memlane tune`.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

struct Comparison {
  const void *got, *wanted;
  unsigned long long *first, count;
  double tolerance, typical;  // An error counts against the wanted value, or against the typical one if that is larger.
};

template <class Element>
__device__ void compare(const Comparison &job) {
  for (unsigned long long at = blockIdx.x * blockDim.x + threadIdx.x; at < job.count; at += gridDim.x * blockDim.x) {
    const Element got = static_cast<const Element *>(job.got)[at], wanted = static_cast<const Element *>(job.wanted)[at];
    const double a = sizeof got == 8 ? double(got) : float(got), b = sizeof got == 8 ? double(wanted) : float(wanted);
    if (a == b || (a != a && b != b) || (isfinite(b) && fabs(a - b) <= job.tolerance * fmax(fabs(b), job.typical))) continue;
    atomicMin(job.first, at);
    return;
  }
}

extern "C" __global__ void memlane_compare_u8(Comparison job) { compare<unsigned char>(job); }
extern "C" __global__ void memlane_compare_f16(Comparison job) { compare<__half>(job); }
extern "C" __global__ void memlane_compare_bf16(Comparison job) { compare<__nv_bfloat16>(job); }
extern "C" __global__ void memlane_compare_f32(Comparison job) { compare<float>(job); }
extern "C" __global__ void memlane_compare_f64(Comparison job) { compare<double>(job); }
