// A triangular solve with a few columns reads the matrix once, so it can run at memory speed.
// Threads take stages of rows in order and each waits only for the stages just before its own.
#include "kernels/copy.hpp"
#include "kernels/scan.hpp"
#include "kernels/substitute.hpp"
#include "support/parallel.hpp"
#include "support/sizes.hpp"
#include "system.hpp"

namespace linwise {
namespace {

constexpr Index kCorner = 8;

template <class T, Index N>
void solve_corner(Triangle<T> a, Matrix<T> x) {
  const Matrix<T> lower = a.lower ? a.matrix : a.matrix.reversed();
  if (!a.lower) x = x.upside_down();
  for (Index j = 0; j < x.cols; ++j) {
    T values[N];
    LINWISE_UNROLL for (Index i = 0; i < N; ++i) {
      T rest = x(i, j);
      LINWISE_UNROLL for (Index k = 0; k < i; ++k) rest -= lower(i, k) * values[k];
      x(i, j) = values[i] = a.unit_diagonal ? rest : rest / lower(i, i);
    }
  }
}

// Each step reads along the matrix's lines: the rows it solves, or the columns it has solved.
template <class T>
void solve_serially(Triangle<T> a, Matrix<T> x) {
  const Index n = a.size();
  const bool by_rows = a.matrix.has_contiguous_rows();
  // The short step goes where it keeps the lines a whole number of vectors long.
  Index count = by_rows ? std::min(n, kCorner) : (n - 1) % kCorner + 1;
  for (Index done = 0; done < n; done += count, count = std::min(kCorner, n - done)) {
    if (by_rows && done > 0) skinny_product(elimination(a, x, 0, done, done, count));
    const Index first = a.first_row(done, count), next = done + count;
    with_fixed<1, kCorner>(count, [&](auto size) {
      solve_corner<T, size>(a.diagonal_block(first, count), x.row_range(first, count));
    });
    if (!by_rows && next < n) skinny_product(elimination(a, x, done, count, next, n - next));
  }
}

// The lines of the unused triangle that cross steps [done, done + count).
template <class T>
bool unused_lines_are_finite(Triangle<T> a, Index done, Index count) {
  const Index first = a.first_row(done, count);
  if (!a.matrix.has_contiguous_rows()) a = a.t();
  const Index left = a.lower ? first : 0, right = a.lower ? a.size() : first + count;
  return all_finite(a.matrix.block(first, left, count, right - left));
}

}  // namespace

template <class T>
bool trsv(Triangle<T> a, Matrix<T> given, const Tuning& tuning, bool scan) {
  const Index n = a.size(), stage = tuning.row_block;
  const CopyUnless columns(given.has_contiguous_columns(), given);
  const Matrix<T> x = columns.view;
  const int threads = n > 2 * stage ? threads_to_visit(a.matrix, tuning.threads) : 1;
  std::atomic<bool> finite{true};
  if (threads == 1) {
    solve_serially(a, x);
    for (Index done = 0; scan && done < n; done += stage) {
      if (!unused_lines_are_finite(a, done, std::min(stage, n - done))) return false;
    }
  } else {
    std::atomic<Index> solved{0};
    parallel_for(ceil_div(n, stage), threads, [&](Index task) {
      const Index done = task * stage, count = std::min(stage, n - done);
      // Only the last threads - 1 stages can be unfinished; the earlier ones make one product.
      const Index settled = std::max<Index>(done - (threads - 1) * stage, 0);
      for (Index from = 0, to; from < done; from = to) {
        to = from < settled ? settled : from + stage;
        wait_until([&] { return solved.load(std::memory_order_acquire) >= to; });
        skinny_product(elimination(a, x, from, to - from, done, count));
      }
      const Index first = a.first_row(done, count);
      solve_serially(a.diagonal_block(first, count), x.row_range(first, count));
      solved.store(done + count, std::memory_order_release);
      if (scan && !unused_lines_are_finite(a, done, count)) finite = false;
    });
  }
  columns.write_back();
  return finite;
}

#define INSTANTIATE(T) template bool trsv(Triangle<T>, Matrix<T>, const Tuning&, bool);
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
