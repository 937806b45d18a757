#include "frameworks/gil.hpp"

#include <Python.h>

#include <atomic>
#include <cfenv>
#include <future>

#include "system.hpp"

namespace linwise::frameworks {
namespace {

constexpr auto kLongestWaitForGil = std::chrono::seconds(1);

std::atomic<bool> is_open = false;
std::atomic<int> abandoned =
    0;  // Threads that still wait for the GIL, though nobody waits for them.
std::atomic<int> inside_python = [] {
  after_fork_in_child([] { inside_python = 0, abandoned = 0; });
  return 0;
}();

void on_this_thread(const std::function<void()>& body) {
  ++inside_python;
  if (is_open) {
    // A framework's threads flush subnormal numbers, and NumPy would remember that.
    std::fenv_t theirs;
    std::fegetenv(&theirs), std::fesetenv(FE_DFL_ENV);
    const PyGILState_STATE state = PyGILState_Ensure();
    body();
    PyGILState_Release(state);
    std::fesetenv(&theirs);
  }
  --inside_python;
}

// A wait for the GIL cannot be given up, but a wait for another thread can.
void on_new_thread(const std::function<void()>& body) {
  const auto is_claimed = std::make_shared<std::atomic<bool>>(false);
  std::packaged_task<void()> task([is_claimed, &body] {
    on_this_thread([&] { is_claimed->exchange(true) ? void(--abandoned) : body(); });
  });
  const std::future<void> done = task.get_future();
  try {
    std::thread(std::move(task)).detach();
  } catch (const std::system_error&) {
    return;
  }
  if (done.wait_for(kLongestWaitForGil) == std::future_status::ready) return;
  is_claimed->exchange(true) ? done.wait() : void(++abandoned);
}

}  // namespace

void open_python() { is_open = true; }

void close_python() {
  is_open = false;
  PyThreadState* thread = PyEval_SaveThread();
  wait_until([] { return inside_python == 0; });
  PyEval_RestoreThread(thread);
}

bool is_python_open() { return is_open; }

void with_gil(const std::function<void()>& body) {
  if (!is_open) return;
  if (PyGILState_GetThisThreadState()) return on_this_thread(body);
  if (abandoned <= 0) on_new_thread(body);
}

}  // namespace linwise::frameworks
