// The only operating-system calls in the C++.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <thread>

namespace linwise {

inline void before_fork(void (*handler)()) { pthread_atfork(handler, nullptr, nullptr); }
inline void after_fork_in_child(void (*handler)()) { pthread_atfork(nullptr, nullptr, handler); }

inline void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
}

// Touching fresh memory a small page at a time can take several times as long as a kernel.
inline void prefer_huge_pages_within(void* start, std::size_t bytes) {
  constexpr std::size_t kHugePage = 2 << 20;
  if (std::align(kHugePage, kHugePage, start, bytes)) {
    prefer_huge_pages(start, bytes / kHugePage * kHugePage);
  }
}

// For a table that the loader has made read-only. It stays writable, as it may have been before.
inline bool make_writable(void* word) {
  const std::uintptr_t page = sysconf(_SC_PAGESIZE), at = reinterpret_cast<std::uintptr_t>(word);
  return mprotect(reinterpret_cast<void*>(at / page * page), page, PROT_READ | PROT_WRITE) == 0;
}

// The system refuses to copy from a bad address, where reading it would end the process.
inline bool is_readable(const void* word) {
  int ends[2];
  if (pipe(ends) != 0) return false;
  const bool was_copied = write(ends[1], word, sizeof word) == sizeof word;
  close(ends[0]), close(ends[1]);
  return was_copied;
}

inline int usable_cores() {
#ifdef __linux__
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return std::max<int>(std::thread::hardware_concurrency(), 1);
}

// The core that this thread is on just now, or -1 if that is unknown.
inline int current_core() {
#ifdef __linux__
  return sched_getcpu();
#else
  return -1;
#endif
}

inline bool start_thread(pthread_t& thread, void* (*body)(void*), void* context) {
  return pthread_create(&thread, nullptr, body, context) == 0;
}

inline void join(pthread_t thread) { pthread_join(thread, nullptr); }

// Lets them use this thread's cores and `more`, but for one if that leaves a core for each.
inline void keep_off_core([[maybe_unused]] int core,
                          [[maybe_unused]] std::span<const pthread_t> threads,
                          [[maybe_unused]] std::span<const int> more) {
#ifdef __linux__
  cpu_set_t cores;
  if (core < 0 || sched_getaffinity(0, sizeof cores, &cores) != 0) return;
  for (const int other : more) CPU_SET(other, &cores);
  if (CPU_COUNT(&cores) > std::ssize(threads)) CPU_CLR(core, &cores);
  for (const pthread_t thread : threads) pthread_setaffinity_np(thread, sizeof cores, &cores);
#endif
}

// The lowest address of this thread's stack, or 0 if that is unknown.
inline std::uintptr_t stack_floor() {
  void* floor = nullptr;
#ifdef __linux__
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return 0;
  std::size_t size;
  pthread_attr_getstack(&attributes, &floor, &size);
  pthread_attr_destroy(&attributes);
#elif defined(__APPLE__)
  // The call gives the highest address. Threads other than the main one get only 512 KiB.
  floor = static_cast<char*>(pthread_get_stackaddr_np(pthread_self())) -
          pthread_get_stacksize_np(pthread_self());
#endif
  return reinterpret_cast<std::uintptr_t>(floor);
}

// Runs `body` to its end on a new thread with a stack of that size. False if none could start.
template <class Body>
bool run_on_new_stack(std::size_t bytes, Body& body) {
  const auto start = [](void* context) -> void* {
    (*static_cast<Body*>(context))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  pthread_t thread;
  const bool started = pthread_create(&thread, &attributes, start, &body) == 0;
  pthread_attr_destroy(&attributes);
  if (started) pthread_join(thread, nullptr);
  return started;
}

// Spins, and after a while keeps offering the core, since the thread we wait for may be queued
// behind us. An earlier offer would go to a BLAS's spinning thread, which keeps it for
// milliseconds.
template <class Condition>
void wait_until(Condition holds,
                std::chrono::microseconds patience = std::chrono::microseconds(500)) {
  if (holds()) return;
  const auto offer_from = std::chrono::steady_clock::now() + patience;
  for (unsigned spins = 1; !holds(); ++spins) {
    if (spins % 32 == 0 && std::chrono::steady_clock::now() > offer_from) std::this_thread::yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
}

}  // namespace linwise
