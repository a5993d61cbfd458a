// Copies or fills any strided box, one word to a thread at a time. It is at its best where both sides have the same
// fastest axis, as rows with gaps between them do, however short the rows are.
#pragma once
#include "axes.cuh"

namespace memlane {

struct Gather {
  char *to;
  const char *from;  // Null for a fill.
  uint4 pattern;     // What a fill writes, repeated to 16 bytes.
  unsigned words;
  Axes<8> axes;
};

template <class Word>
constexpr unsigned WORDS_PER_THREAD = sizeof(Word) == 16 ? 2 : sizeof(Word) == 8 ? 4 : 8;

// All of a thread's loads start before its first store, so that enough bytes are in flight. They are marked as used
// once, which leaves the cache to the sectors that are written in part.
template <class Word, class Locate>
__device__ void moveWords(const Gather &job, Locate offsetsOf) {
  const unsigned first = blockIdx.x * THREADS * WORDS_PER_THREAD<Word> + threadIdx.x;
  const uint4 pattern = job.pattern;
  Word words[WORDS_PER_THREAD<Word>];
  size_t places[WORDS_PER_THREAD<Word>];
#pragma unroll
  for (unsigned k = 0; k < WORDS_PER_THREAD<Word>; k++) {
    const Offsets at = offsetsOf(first + k * THREADS);
    places[k] = at.to;
    memcpy(&words[k], &pattern, sizeof(Word));
    if (job.from && first + k * THREADS < job.words) words[k] = __ldcs(reinterpret_cast<const Word *>(job.from + at.from));
  }
#pragma unroll
  for (unsigned k = 0; k < WORDS_PER_THREAD<Word>; k++) {
    if (first + k * THREADS < job.words) *reinterpret_cast<Word *>(job.to + places[k]) = words[k];
  }
}

// With narrow words and many axes, the divisions would cost more than the memory. So a block finds each row once.
template <class Word>
__device__ void gather(const Gather &job) {
  constexpr unsigned WORDS = THREADS * WORDS_PER_THREAD<Word>, SHORTEST_ROW = 4;
  const Axis &row = job.axes.axis[0];
  if (sizeof(Word) == 16 || job.axes.rank < 3 || row.extent.value < SHORTEST_ROW) {
    return moveWords<Word>(job, [&](unsigned index) { return job.axes.offsetsOf(index); });
  }
  __shared__ Offsets rows[WORDS / SHORTEST_ROW + 1];
  const unsigned firstRow = row.extent.divide(blockIdx.x * WORDS), lastRow = row.extent.divide((blockIdx.x + 1) * WORDS - 1);
#pragma unroll 1
  for (unsigned at = firstRow + threadIdx.x; at <= lastRow; at += THREADS) rows[at - firstRow] = job.axes.offsetsOf<1>(at);
  __syncthreads();
  moveWords<Word>(job, [&](unsigned index) {
    const unsigned at = row.extent.divide(index), column = index - at * row.extent.value;
    const Offsets start = rows[at - firstRow];
    return Offsets{start.to + column * row.toStride, start.from + column * row.fromStride};
  });
}

extern "C" __global__ void memlane_gather_1(Gather job) { gather<uint8_t>(job); }
extern "C" __global__ void memlane_gather_2(Gather job) { gather<uint16_t>(job); }
extern "C" __global__ void memlane_gather_4(Gather job) { gather<uint32_t>(job); }
extern "C" __global__ void memlane_gather_8(Gather job) { gather<uint2>(job); }
extern "C" __global__ void memlane_gather_16(Gather job) { gather<uint4>(job); }

// As cudaMemcpy2DAsync on the device, for fewer than 2^31 words.
inline cudaError_t copyRows(void *to, size_t toPitch, const void *from, size_t fromPitch, size_t rowBytes, size_t rows,
                            cudaStream_t stream = nullptr) {
  const size_t bits = uintptr_t(to) | uintptr_t(from) | toPitch | fromPitch | rowBytes | 16, word = bits & -bits;
  const size_t words = rowBytes / word * rows, perBlock = THREADS * (word == 16 ? 2 : word == 8 ? 4 : 8);
  if (words == 0 || words >> 31) return words ? cudaErrorInvalidValue : cudaSuccess;
  const Gather job = {static_cast<char *>(to), static_cast<const char *>(from), {}, unsigned(words),
                      {2, {{Divisor::of(rowBytes / word), word, word}, {Divisor::of(rows), toPitch, fromPitch}}}};
  void (*const kernels[])(Gather) = {memlane_gather_1, memlane_gather_2, memlane_gather_4, memlane_gather_8, memlane_gather_16};
  kernels[Divisor::of(word).shift]<<<(words + perBlock - 1) / perBlock, THREADS, 0, stream>>>(job);
  return cudaGetLastError();
}

}  // namespace memlane
