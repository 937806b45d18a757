#include "executor/launch.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

#include "stack_room.hpp"

namespace linwise {
namespace {

// OpenBLAS frees its buffers at exit, so the process first waits for daemon threads to leave it.
std::atomic<int> inside_lapack = [] {
  after_fork_in_child([] { inside_lapack = 0; });
  std::atexit([] { wait_until([] { return inside_lapack == 0; }); });
  return 0;
}();

}  // namespace

void launch(const Binding& binding, Job& job, StackLoop& loop) {
  const auto run = [&] {
    loop.run([&](Index count) {
      job.count = count;
      binding.kernel->run(job, binding.options.get());
    });
  };
  const bool has_room = has_stack_left(job.lapack ? kStackForLibraries : kStackForOurKernels);
  if (has_room && binding.load <= 1) return run();

  bool is_out_of_memory = false;
  const auto run_without_gil = [&] {
    try {
      run();
    } catch (const std::bad_alloc&) {
      is_out_of_memory = true;
    }
  };
  if (job.lapack) ++inside_lapack;
  PyThreadState* thread = PyEval_SaveThread();
  has_room ? run_without_gil() : run_on_large_stack(run_without_gil);
  if (job.lapack) --inside_lapack;
  PyEval_RestoreThread(thread);
  if (is_out_of_memory) throw std::bad_alloc();
}

}  // namespace linwise
