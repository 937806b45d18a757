#include "executor/pool.hpp"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <new>
#include <vector>

#include "system.hpp"

namespace linwise {
namespace {

// Long enough to bridge the gaps inside one factorisation or a tight loop of calls.
constexpr auto kStayAwake = std::chrono::microseconds(300);

std::vector<int>& workers_cores = *new std::vector<int>;

// The caller wakes only the first few workers, and each of those wakes its own followers.
constexpr int kWokenByCaller = 2, kFollowers = 4;

class Pool;

struct Worker {
  Pool* const pool;
  const int number;
  std::atomic<Worker*> followers[kFollowers] = {};
  std::atomic<bool> is_asleep = false;
  std::mutex mutex{};
  std::condition_variable alarm{};
  // Twice the number of the last job that it joined or was excused from, plus 1 once it is out.
  // Each has its own cache line, so that joining and leaving contend with no other worker.
  alignas(64) std::atomic<std::uint64_t> progress = 1;

  // Of the worker's joining and the caller's excusing it, only one can succeed.
  bool claim(std::uint64_t job, bool is_out) {
    std::uint64_t old = progress;
    return old < 2 * job && progress.compare_exchange_strong(old, 2 * job + is_out);
  }

  void wake() {
    if (!is_asleep) return;
    {
      const std::lock_guard lock(mutex);
    }
    alarm.notify_one();
  }
};

class Pool {
 public:
  bool try_reserve() { return !reserved_.exchange(true, std::memory_order_acquire); }

  void run(Index count, int wanted, TaskFunction function, void* context) {
    hire(wanted);
    make_way_for_caller();
    const auto helpers = std::span(workers_).first(std::min<std::size_t>(wanted, workers_.size()));
    const bool has_one_each = count == std::ssize(helpers) + 1;
    const std::uint64_t job = ++jobs_;
    if (!has_one_each) next_ = 0;
    // It seldom changes, and left unwritten it stays in the workers' caches.
    std::fenv_t environment{};
    std::fegetenv(&environment);
    if (std::memcmp(&environment, &environment_, sizeof environment)) environment_ = environment;
    function_ = function, context_ = context, count_ = count, has_one_each_ = has_one_each;
    posted_ = job << kHelperBits | helpers.size();
    for (int i = 0; i < kWokenByCaller && i < std::ssize(helpers); ++i) helpers[i]->wake();
    work(0);
    for (const auto& worker : helpers) __builtin_prefetch(&worker->progress);
    for (const auto& worker : helpers) {
      if (worker->claim(job, true) && has_one_each) work(worker->number + 1);
    }
    for (const auto& worker : helpers) wait_until([&] { return worker->progress == 2 * job + 1; });
    // `np.errstate` reads the caller's flags. Whatever sets the others is redone by the caller.
    if (has_underflowed_ && has_underflowed_.exchange(false)) std::feraiseexcept(FE_UNDERFLOW);
    const bool failed = out_of_memory_ && out_of_memory_.exchange(false);
    reserved_.store(false, std::memory_order_release);
    if (failed) throw std::bad_alloc();
  }

  // Python warns of a fork in a process that has other threads. The next job starts new ones.
  void stop_workers() {
    if (!try_reserve()) return;
    is_stopping_ = true;
    for (const auto& worker : workers_) worker->wake();
    for (const pthread_t thread : threads_) join(thread);
    workers_.clear(), threads_.clear();
    posted_ = 0;
    is_stopping_ = false;
    reserved_.store(false, std::memory_order_release);
  }

 private:
  static constexpr int kHelperBits = 16, kMostHelpers = (1 << kHelperBits) - 1;

  // At the limit of threads or memory the caller does the work with whoever exists.
  void hire(int helpers) {
    const auto start = [](void* context) -> void* {
      Worker& self = *static_cast<Worker*>(context);
      return self.pool->serve(self), nullptr;
    };
    try {
      for (int number; (number = int(workers_.size())) < std::min(helpers, kMostHelpers);) {
        workers_.reserve(helpers), threads_.reserve(helpers);
        std::unique_ptr<Worker> worker(new Worker{this, number});
        pthread_t thread;
        if (!start_thread(thread, start, worker.get())) return;
        if (const int place = number - kWokenByCaller; place >= 0)
          workers_[place / kFollowers]->followers[place % kFollowers] = worker.get();
        workers_.push_back(std::move(worker)), threads_.push_back(thread);
        callers_core_ = -1;
      }
    } catch (const std::bad_alloc&) {
    }
  }

  // Linux often wakes a thread on its waker's core, where it is no help, and nearly always does if
  // a BLAS's idle threads are spinning on the others.
  void make_way_for_caller() {
    if (const int core = current_core(); core != callers_core_) {
      keep_off_core(callers_core_ = core, threads_, workers_cores);
    }
  }

  // With one task each, a thread always gets the same one, and finds its data in its own cache.
  void work(Index own) {
    try {
      if (has_one_each_) return function_(context_, own);
      for (Index task = next_++; task < count_; task = next_++) function_(context_, task);
    } catch (const std::bad_alloc&) {
      out_of_memory_ = true;
    }
  }

  static bool is_wanted(const Worker& worker, std::uint64_t post) {
    return worker.number < int(post & kMostHelpers);
  }

  void serve(Worker& self) {
    for (std::uint64_t seen = 0, post; !is_stopping_;) {
      const auto has_work = [&] { return (post = posted_) != seen && is_wanted(self, post); };
      const auto bedtime = std::chrono::steady_clock::now() + kStayAwake;
      wait_until([&] { return has_work() || std::chrono::steady_clock::now() > bedtime; }, {});
      if (!has_work()) {
        // It stays up after one alarm even if that job is over by now: the next is probably close.
        std::unique_lock lock(self.mutex);
        self.is_asleep = true;
        if (!has_work() && !is_stopping_) self.alarm.wait(lock);
        self.is_asleep = false;
        continue;
      }
      seen = post;
      for (Worker* const follower : self.followers) {
        if (follower && is_wanted(*follower, post)) follower->wake();
      }
      if (const std::uint64_t job = post >> kHelperBits; self.claim(job, false)) {
        std::fesetenv(&environment_);
        work(self.number + 1);
        if (std::fetestexcept(FE_UNDERFLOW)) has_underflowed_ = true;
        self.progress.store(2 * job + 1, std::memory_order_release);
      }
    }
  }

  // The job's number, and how many helpers it wants.
  alignas(64) std::atomic<std::uint64_t> posted_{0};
  TaskFunction function_ = nullptr;
  void* context_ = nullptr;
  Index count_ = 0;
  bool has_one_each_ = false;
  std::atomic<bool> is_stopping_{false};
  alignas(64) std::fenv_t environment_{};  // The caller's rounding and flush-to-zero modes.
  alignas(64) std::atomic<Index> next_{0};
  alignas(64) std::atomic<bool> reserved_{false};
  std::atomic<bool> out_of_memory_{false}, has_underflowed_{false};
  std::uint64_t jobs_ = 0;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<pthread_t> threads_;
  int callers_core_ = -1;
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
