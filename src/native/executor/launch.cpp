#include "executor/launch.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

#include "executor/stack_room.hpp"

namespace linwise {
namespace {

// OpenBLAS frees its buffers at exit, so the process first waits for daemon threads to leave it.
std::atomic<int> inside_lapack = [] {
  after_fork_in_child([] { inside_lapack = 0; });
  std::atexit([] { wait_until([] { return inside_lapack == 0; }); });
  return 0;
}();

}  // namespace

Outcome launch(KernelFunction kernel, Job& job, StackLoop& loop,
               const std::array<Index, kMaxOperands>& item_sizes, bool release_gil) {
  Outcome outcome = Outcome::kOutOfMemory;
  const auto run = [&] {
    try {
      outcome = loop.run(kernel, job, item_sizes) ? Outcome::kDone : Outcome::kSuspicious;
    } catch (const std::bad_alloc&) {
      outcome = Outcome::kOutOfMemory;
    }
  };
  const bool has_room = has_stack_room(job.lapack ? kStackForLibraries : kStackForOurKernels);
  if (has_room && !release_gil) {
    run();
    return outcome;
  }
  if (job.lapack) ++inside_lapack;
  PyThreadState* thread = PyEval_SaveThread();
  has_room ? run() : run_on_roomy_stack(run);
  if (job.lapack) --inside_lapack;
  PyEval_RestoreThread(thread);
  return outcome;
}

}  // namespace linwise
