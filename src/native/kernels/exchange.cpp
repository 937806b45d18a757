// The row exchanges of partial pivoting, in any layout.
#include "kernels/lu.hpp"
#include "support/parallel.hpp"
#include "support/zipped.hpp"

namespace linwise {
namespace {

template <class T, Index Cols>
LINWISE_INLINE void exchange_in_columns(Matrix<T> x, const Pivot* pivots, Index count, bool undo) {
  for (Index step = 0; step < count; ++step) {
    const Index i = undo ? count - 1 - step : step;
    if (pivots[i] == i) continue;
    T *here = x.at(i, 0), *there = x.at(pivots[i], 0);
    LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) {
      std::swap(here[j * x.col_stride], there[j * x.col_stride]);
    }
  }
}

// Exchanges jump about a column, which defeats the processor's own reading ahead. Where they will
// touch most of a long one, the next column is fetched in order meanwhile.
template <class T>
void exchange_in_long_columns(Matrix<T> x, const Pivot* pivots, Index count, bool undo) {
  constexpr Index kPerLine = 64 / sizeof(T);
  for (Index j = 0; j < x.cols; ++j) {
    T* const column = x.at(0, j);
    const T* const next = x.at(0, std::min(j + 1, x.cols - 1));
    for (Index step = 0; step < count; ++step) {
      if (step * kPerLine < x.rows) __builtin_prefetch(next + step * kPerLine);
      const Index i = undo ? count - 1 - step : step;
      std::swap(column[i], column[pivots[i]]);
    }
  }
}

template <class T>
void exchange_whole_rows(Matrix<T> x, const Pivot* pivots, Index count, bool undo) {
  constexpr Index kStep = kLanes<T>;
  for (Index step = 0; step < count; ++step) {
    const Index i = undo ? count - 1 - step : step;
    if (pivots[i] == i) continue;
    T *const here = x.at(i, 0), *const there = x.at(pivots[i], 0);
    const auto exchange = [&](Index j, Index cols) __attribute__((always_inline)) {
      const Reals<T> one = load_first(here + j, cols), other = load_first(there + j, cols);
      store_first(here + j, other, cols), store_first(there + j, one, cols);
    };
    Index j = 0;
    for (; j + kStep <= x.cols; j += kStep) exchange(j, kStep);
    if (j < x.cols) exchange(j, x.cols - j);
  }
}

}  // namespace

template <class T>
void exchange_rows(Matrix<T> x, const Pivot* pivots, Index count, bool undo, int threads) {
  constexpr Index kCols = 8;
  threads = threads_for(static_cast<double>(count * x.cols), kElementsPerThread / 2, threads);
  const auto exchange = [&](Index j, Index cols) {
    if (x.has_contiguous_rows() && cols >= kLanes<T>)
      return exchange_whole_rows(x.col_range(j, cols), pivots, count, undo);
    // With fewer exchanges, or under one for each cache line, reading ahead would be wasted.
    if (x.has_contiguous_columns() && count >= 128 && 8 * count >= x.rows) {
      return exchange_in_long_columns(x.col_range(j, cols), pivots, count, undo);
    }
    const Index end = j + cols;
    for (; j + kCols <= end; j += kCols) {
      exchange_in_columns<T, kCols>(x.col_range(j, kCols), pivots, count, undo);
    }
    for (; j < end; ++j) exchange_in_columns<T, 1>(x.col_range(j, 1), pivots, count, undo);
  };
  parallel_ranges(x.cols, 2 * kCols, threads, exchange, 1);
}

#define INSTANTIATE(T) template void exchange_rows(Matrix<T>, const Pivot*, Index, bool, int);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
