// A driver whose device memory is the host's, and whose streams copy late and on threads of their own.
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

constexpr int INVALID_VALUE = 1, NOT_READY = 600;
std::atomic<size_t> wordsByKernels;

struct Stream {
  std::mutex mutex;
  std::deque<std::function<void()>> waiting;
  std::atomic<uint64_t> given{0}, done{0};

  Stream() { std::thread([this] { for (;;) usleep(rand() % 300), runOne(); }).detach(); }
  void runOne() {
    std::unique_lock lock(mutex);
    if (waiting.empty()) return;
    const auto work = waiting.front();
    waiting.pop_front(), lock.unlock();
    work(), done++;
  }
};

struct Event {
  Stream *stream;
  uint64_t after;
};

extern "C" {
int cuGetErrorName(int, const char **text) { return *text = "MOCK", 0; }
int cuGetErrorString(int, const char **text) { return *text = "no such address", 0; }
int cuCtxSetCurrent(void *) { return 0; }
int cuMemHostAlloc(void **memory, size_t bytes, unsigned) { return *memory = malloc(bytes), 0; }
int cuMemFreeHost(void *memory) { return free(memory), 0; }
int cuStreamCreate(Stream **stream, unsigned) { return *stream = new Stream, 0; }
int cuStreamCreateWithPriority(Stream **stream, unsigned flags, int) { return cuStreamCreate(stream, flags); }
int cuStreamQuery(Stream *) { return getenv("IS_SHARED") ? NOT_READY : 0; }
int cuStreamDestroy_v2(Stream *) { return 0; }
int cuEventCreate(Event **event, unsigned) { return *event = new Event(), 0; }
int cuEventDestroy_v2(Event *event) { return delete event, 0; }
int cuEventRecord(Event *event, Stream *stream) { return *event = {stream, stream->given}, 0; }

int cuEventSynchronize(Event *event) {
  while (event->stream && event->stream->done < event->after) usleep(20);
  return 0;
}

// Any address from 2^62 on is refused.
int cuMemcpyAsync(char *to, const char *from, size_t bytes, Stream *stream) {
  if ((uintptr_t(to) | uintptr_t(from)) >> 62) return INVALID_VALUE;
  std::lock_guard lock(stream->mutex);
  stream->waiting.push_back([=] { memcpy(to, from, bytes); }), stream->given++;
  return 0;
}

bool kernelsMovedAny() { return wordsByKernels > 0; }

// As memlane_staged, which faults on a misaligned word.
int cuLaunchKernel(void *, int, int, int, int, int, int, int, Stream *stream, void **, void **extra) {
  struct Arguments { char *to, *from; size_t words; };
  const auto [to, from, words] = *static_cast<Arguments *>(extra[1]);
  wordsByKernels += words;
  return (uintptr_t(to) | uintptr_t(from)) % 16 ? INVALID_VALUE : cuMemcpyAsync(to, from, 16 * words, stream);
}
}
