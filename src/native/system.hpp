// The only operating-system calls in the C++.
#pragma once

#include <pthread.h>
#include <sys/mman.h>

#include <cstddef>
#include <thread>

namespace linwise {

inline void after_fork_in_child(void (*handler)()) { pthread_atfork(nullptr, nullptr, handler); }

inline void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
}

// Spins, but keeps offering the core: the thread we wait for may be queued behind us.
template <class Condition>
void wait_until(Condition holds) {
  for (unsigned spins = 1; !holds(); ++spins) {
    if (spins % 32 == 0) std::this_thread::yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
}

}  // namespace linwise
