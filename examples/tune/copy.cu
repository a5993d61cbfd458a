// A naive copy, with the choices that decide its speed. SKIPS=1 is fast and wrong, for `memlane tune` to reject.
template <int Floats>
struct alignas(4 * Floats) Word {
  float values[Floats];
};

__global__ void __launch_bounds__(THREADS) copy(float *to, const float *from, unsigned count) {
  const unsigned first = blockIdx.x * THREADS * PER_THREAD + threadIdx.x * (IN_ROWS ? PER_THREAD : 1);
  Word<WIDTH> words[PER_THREAD];
  if (SKIPS && blockIdx.x % 2) return;
  for (unsigned k = 0, at = first; k < PER_THREAD; k++, at += IN_ROWS ? 1 : THREADS) {
    if (at < count / WIDTH) words[k] = reinterpret_cast<const Word<WIDTH> *>(from)[at];
  }
  for (unsigned k = 0, at = first; k < PER_THREAD; k++, at += IN_ROWS ? 1 : THREADS) {
    if (at < count / WIDTH) reinterpret_cast<Word<WIDTH> *>(to)[at] = words[k];
  }
}
