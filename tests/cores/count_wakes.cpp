// Runs one job on sleeping workers. Prints how many the caller woke, and how many threads met.
#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "executor/pool.hpp"
#include "system.hpp"

thread_local int wakes = 0;

extern "C" int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  ++wakes;
  return reinterpret_cast<int (*)(pthread_cond_t*)>(dlsym(RTLD_NEXT, __func__))(condition);
}

int main(int, char** arguments) {
  static const int threads = std::atoi(arguments[1]);
  static std::atomic<int> present;
  // No task ends until all have begun, so each needs its own thread.
  const auto meet = [](void*, linwise::Index) {
    ++present;
    linwise::wait_until([] { return present == threads; });
  };
  linwise::run_tasks(threads, threads, meet, nullptr);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  present = wakes = 0;
  linwise::run_tasks(threads, threads, meet, nullptr);
  std::printf("%d %d\n", wakes, present.load());
}
