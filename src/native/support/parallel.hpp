// Loops on the executor's thread pool. The number of threads must change no bit of a result, so a
// method, and any cut that splits a sum, is chosen by size alone.
#pragma once

#include <atomic>
#include <bit>
#include <cmath>
#include <memory>

#include "support/scalar.hpp"
#include "support/scratch.hpp"

namespace linwise {

// Set before any kernel runs. The builds for all instruction sets in a C plan share the one symbol.
extern "C" {
inline RunTasks linwise_pool = nullptr;
}

// The least that pays for handing work to another core.
constexpr double kMultiplyAddsPerThread = 60'000;
constexpr double kElementsPerThread = 12'000;

// Each further thread costs about as much as the last and saves less, so the best number grows with
// the root of the work.
inline int threads_for(double work, double work_per_thread, int limit) {
  if (limit == 1) return 1;
  return static_cast<int>(std::clamp<double>(std::sqrt(2 * work / work_per_thread), 1, limit));
}

inline bool can_be_shared(double work, double work_per_thread) {
  return work >= 2 * work_per_thread;
}

constexpr int kMostPartialSums = 16;

// For a pass over this many elements. Each costs a vector to add, even on one thread, so their
// number grows only with the side of the matrix.
inline Index partial_sums_for(double elements) {
  return std::bit_floor<unsigned>(threads_for(elements, kElementsPerThread, kMostPartialSums));
}

template <class Body>
void parallel_for(Index count, int threads, Body body) {
  if (threads == 1 || count == 1) {
    for (Index task = 0; task < count; ++task) body(task);
    return;
  }
  linwise_pool(
      count, threads, [](void* context, Index task) { (*static_cast<Body*>(context))(task); },
      &body);
}

// Calls body(part) for each. A thread takes neighbouring parts, and the same ones each time.
template <class Body>
void for_each_part(Index parts, int limit, Body body, bool is_backwards = false) {
  if (parts == 1) return body(0);
  const int threads = static_cast<int>(std::min<Index>(parts, limit));
  parallel_for(threads, threads, [=](Index thread) {
    const Index first = parts * thread / threads, end = parts * (thread + 1) / threads;
    for (Index part = first; part < end; ++part) body(is_backwards ? first + end - 1 - part : part);
  });
}

// Asks at once for all the lines that another thread has written, so that their delays overlap.
template <class T>
LINWISE_INLINE void fetch(const T* first, Index count) {
  for (Index byte = 0; byte < count * Index{sizeof(T)}; byte += 64)
    __builtin_prefetch(reinterpret_cast<const char*>(first) + byte);
}

// Calls body(first, count) on pieces of [0, total) that start on multiples of `grain`. A thread
// finishes its own share before it helps with another's, so data tends to stay in one core's cache
// from one loop to the next.
template <class Body>
void parallel_ranges(Index total, Index grain, int threads, Body body, int pieces_each = 4) {
  constexpr Index kMostSharesEach = 4;  // Looking at another's is a cache miss.
  if (threads == 1 || total <= grain) return body(Index{0}, total);
  const Index piece = round_up(ceil_div(total, threads * pieces_each), grain);
  const Index pieces = ceil_div(total, piece), shares = std::min<Index>(pieces, threads);
  struct alignas(64) Cursor {
    std::atomic<Index> next;
    Index end;
  };
  const Scratch<Cursor> cursors(shares);
  const auto start = [&](Index s) { return std::min(ceil_div(pieces * s, shares) * piece, total); };
  for (Index s = 0; s < shares; ++s) new (&cursors[s]) Cursor{start(s), start(s + 1)};
  parallel_for(shares, threads, [&](Index own) {
    for (Index step = 0; step < std::min(shares, kMostSharesEach); ++step) {
      auto& [next, end] = cursors[(own + step) % shares];
      for (Index first; next < end && (first = next.fetch_add(piece)) < end;) {
        body(first, std::min(piece, end - first));
      }
    }
  });
}

// Whether the threads gain more by taking a stack's matrices apart than by working together on
// each.
inline bool is_shared_out(const Job& job) {
  constexpr double kRowsPerSpeedUp = 128;
  const int threads = job.tuning.threads;
  if (threads == 1 || job.count == 1) return false;
  Index bytes = 0;
  for (const Operand& x : job.operands) bytes = std::max(bytes, x.rows * x.cols * x.item_size);
  const double together = std::min(std::sqrt(bytes / 8.0) / kRowsPerSpeedUp, 0.85 * threads);
  return double(job.count) / ceil_div(job.count, threads) > together;
}

// Calls body(tuning, position).
template <class Body>
void for_each_position(const Job& job, Body body) {
  const int threads = is_shared_out(job) ? job.tuning.threads : 1;
  const Tuning tuning = threads > 1 ? job.tuning.serial() : job.tuning;
  // Inlined once for one thread and once for several, it could fuse other multiplications in each.
  parallel_ranges(job.count, 1, threads, [&](Index first, Index count) __attribute__((noinline)) {
    for (Index position = first; position < first + count; ++position) body(tuning, position);
  });
}

// Whether test(first, count) holds on every piece. Pieces after a failure are skipped.
template <class Test>
bool all_ranges(Index total, Index grain, int threads, Test test) {
  if (threads == 1) return test(Index{0}, total);
  std::atomic<bool> holds{true};
  parallel_ranges(total, grain, threads, [&](Index first, Index count) {
    if (holds.load(std::memory_order_relaxed) && !test(first, count)) holds = false;
  });
  return holds;
}

template <class T>
int threads_to_visit(Matrix<T> a, int limit) {
  return threads_for(static_cast<double>(a.rows * a.cols * kParts<T>), kElementsPerThread, limit);
}

}  // namespace linwise
