#include "executor/pool.hpp"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <new>
#include <vector>

#include "system.hpp"

namespace linwise {
namespace {

// Long enough to bridge the gaps inside one factorisation or a tight loop of calls.
constexpr auto kStayAwake = std::chrono::microseconds(300);

std::vector<int>& workers_cores = *new std::vector<int>;

class Pool {
 public:
  bool try_reserve() { return !reserved_.exchange(true, std::memory_order_acquire); }

  void run(Index count, int helpers, TaskFunction function, void* context) {
    hire(helpers);
    make_way_for_caller();
    function_ = function;
    context_ = context;
    count_ = count;
    std::fegetenv(&environment_);
    next_ = 0;
    out_of_memory_ = has_underflowed_ = false;
    state_ = static_cast<std::uint32_t>(helpers);
    wake(helpers);
    work();
    state_ &= ~kOpenSeats;
    wait_until([&] { return state_ == 0; });
    // `np.errstate` reads the caller's flags. Whatever sets the others is redone by the caller.
    if (has_underflowed_) std::feraiseexcept(FE_UNDERFLOW);
    const bool failed = out_of_memory_;
    reserved_.store(false, std::memory_order_release);
    if (failed) throw std::bad_alloc();
  }

  // Python warns of a fork in a process that has other threads. The next job starts new ones.
  void stop_workers() {
    if (!try_reserve()) return;
    {
      const std::lock_guard lock(mutex_);
      is_stopping_ = true;
    }
    doorbell_.notify_all();
    for (const pthread_t worker : workers_) join(worker);
    workers_.clear();
    is_stopping_ = false;
    reserved_.store(false, std::memory_order_release);
  }

 private:
  // One word holds the open seats and the workers inside, so that taking a seat and closing the
  // door cannot cross.
  static constexpr std::uint32_t kOpenSeats = 0xffff;
  static constexpr std::uint32_t kOneInside = 0x10000;

  // At the limit of threads or memory the caller does the work with whoever exists.
  void hire(int helpers) {
    const auto start = [](void* self) -> void* {
      return static_cast<Pool*>(self)->serve(), nullptr;
    };
    try {
      for (pthread_t worker; std::ssize(workers_) < helpers; callers_core_ = -1) {
        workers_.reserve(helpers);
        if (!start_thread(worker, start, this)) return;
        workers_.push_back(worker);
      }
    } catch (const std::bad_alloc&) {
    }
  }

  // Linux often wakes a thread on its waker's core, where it is no help, and nearly always does if
  // a BLAS's idle threads are spinning on the others.
  void make_way_for_caller() {
    if (const int core = current_core(); core != callers_core_) {
      keep_off_core(callers_core_ = core, workers_, workers_cores);
    }
  }

  void wake(int helpers) {
    const int needed = helpers - (static_cast<int>(workers_.size()) - sleepers_);
    if (needed <= 0) return;
    {
      const std::lock_guard lock(mutex_);
    }
    for (int i = 0; i < needed; ++i) doorbell_.notify_one();
  }

  void work() {
    try {
      for (Index task = next_++; task < count_; task = next_++) function_(context_, task);
    } catch (const std::bad_alloc&) {
      out_of_memory_ = true;
    }
  }

  bool seat_is_open() const { return (state_ & kOpenSeats) != 0; }

  void serve() {
    while (!is_stopping_) {
      const auto bedtime = std::chrono::steady_clock::now() + kStayAwake;
      wait_until([&] { return seat_is_open() || std::chrono::steady_clock::now() > bedtime; }, {});
      if (!seat_is_open()) sleep();
      std::uint32_t state = state_;
      if ((state & kOpenSeats) && state_.compare_exchange_strong(state, state - 1 + kOneInside)) {
        std::fesetenv(&environment_);
        work();
        if (std::fetestexcept(FE_UNDERFLOW)) has_underflowed_ = true;
        state_ -= kOneInside;
      }
    }
  }

  // Returns after one ring even if that job is over by now: the next one is probably close.
  void sleep() {
    std::unique_lock lock(mutex_);
    ++sleepers_;
    if (!seat_is_open() && !is_stopping_) doorbell_.wait(lock);
    --sleepers_;
  }

  alignas(64) std::atomic<std::uint32_t> state_{0};
  TaskFunction function_ = nullptr;
  void* context_ = nullptr;
  Index count_ = 0;
  std::fenv_t environment_{};  // The caller's rounding and flush-to-zero modes.
  alignas(64) std::atomic<Index> next_{0};
  alignas(64) std::atomic<bool> reserved_{false};
  std::atomic<bool> out_of_memory_{false}, has_underflowed_{false}, is_stopping_{false};
  std::atomic<int> sleepers_{0};
  std::vector<pthread_t> workers_;
  int callers_core_ = -1;
  std::mutex mutex_;
  std::condition_variable doorbell_;
};

// Never destroyed: workers outlive static destructors, and a forked child inherits the locks
// without the threads, so it abandons the pool for a new one.
Pool* pool = [] {
  before_fork([] { pool->stop_workers(); });
  after_fork_in_child([] { pool = new Pool; });
  return new Pool;
}();

}  // namespace

void run_workers_on(std::vector<int> cores) { workers_cores = std::move(cores); }

void run_tasks(Index count, int threads, TaskFunction function, void* context) {
  const int helpers = static_cast<int>(std::min<Index>(threads, count)) - 1;
  if (helpers > 0 && pool->try_reserve()) return pool->run(count, helpers, function, context);
  for (Index task = 0; task < count; ++task) function(context, task);
}

}  // namespace linwise
