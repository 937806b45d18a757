// A triangular solve with a few columns reads the matrix once, so it can run at memory speed.
// Threads work as a pipeline over rows, or share each panel of columns: the fan-in and fan-out
// orders of Heath and Romine, Parallel solution of triangular systems, 1988. The bound is that of
// substitute.cpp.
#include "kernels/copy.hpp"
#include "kernels/substitute.hpp"
#include "support/parallel.hpp"
#include "support/sizes.hpp"
#include "system.hpp"

namespace linwise {
namespace {

// Rows solved in scalar code at each step: as many as `skinny_product` reads side by side.
constexpr Index kCorner = 8;

template <class T, Index N>
void solve_corner(Triangle<T> a, Matrix<T> x) {
  const Matrix<T> lower = a.lower ? a.matrix : a.matrix.reversed();
  if (!a.lower) x = x.upside_down();
  for (Index j = 0; j < x.cols; ++j) {
    T values[N];
    LINWISE_UNROLL for (Index i = 0; i < N; ++i) {
      T rest = x(i, j);
      LINWISE_UNROLL for (Index k = 0; k < i; ++k) rest -= times(lower(i, k), values[k]);
      x(i, j) = values[i] = a.unit_diagonal ? rest : quotient(rest, lower(i, i));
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

// A stage's product is cut this many stages before its own, since those may be unfinished.
constexpr Index kLags[] = {6, 1, 0};

// Threads take stages of rows in order, and each waits only for the stages just before its own.
template <class T>
void solve_in_pipeline(Triangle<T> a, Matrix<T> x, Index stage, int threads) {
  std::atomic<Index> solved{0};
  parallel_for(ceil_div(a.size(), stage), threads, [&](Index task) {
    const Index done = task * stage, count = std::min(stage, a.size() - done);
    Index from = 0;
    for (const Index lag : kLags) {
      const Index to = done - lag * stage;
      if (to <= 0) continue;
      wait_until([&] { return solved.load(std::memory_order_acquire) >= to; });
      skinny_product(elimination(a, x, from, to - from, done, count));
      from = to;
    }
    const Index first = a.first_row(done, count);
    solve_serially(a.diagonal_block(first, count), x.row_range(first, count));
    solved.store(done + count, std::memory_order_release);
  });
}

// Stages of rows would cut contiguous columns into short streams, so the threads share out the
// long columns below each stage instead.
template <class T>
void solve_by_panels(Triangle<T> a, Matrix<T> x, const Tuning& tuning) {
  const Index n = a.size();
  for (Index done = 0; done < n; done += tuning.row_block) {
    const Index count = std::min(tuning.row_block, n - done), next = done + count;
    const Index first = a.first_row(done, count);
    solve_serially(a.diagonal_block(first, count), x.row_range(first, count));
    if (next < n) multiply(elimination(a, x, done, count, next, n - next), tuning);
  }
}

}  // namespace

template <class T>
void trsv(Triangle<T> a, Matrix<T> x, const Tuning& tuning) {
  const CopyUnless columns(x.has_contiguous_columns(), x);
  const int threads = threads_to_visit(a.matrix, tuning.threads);
  if (a.size() <= 2 * tuning.row_block) {
    solve_serially(a, columns.view);
  } else if (a.matrix.has_contiguous_rows()) {
    solve_in_pipeline(a, columns.view, tuning.row_block, threads);
  } else {
    solve_by_panels(a, columns.view, tuning);
  }
  columns.write_back();
}

#define INSTANTIATE(T) template void trsv(Triangle<T>, Matrix<T>, const Tuning&);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
