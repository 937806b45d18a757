// Recursive LU with partial pivoting: factor the left columns, bring the right ones up to date,
// factor what is left (Toledo, Locality of reference in LU decomposition, 1997).
//
// L U = P A + E with |E| <= gamma(n) |L| |U|, and one more rounding for the pivot's reciprocal
// (Higham, theorem 9.3). The rule for pivots is LAPACK's, so growth is the same.
#include "kernels/lu.hpp"

#include "kernels/substitute.hpp"
#include "support/parallel.hpp"
#include "support/scratch.hpp"
#include "support/simd.hpp"
#include "support/sizes.hpp"

namespace linwise {
namespace {

// The pivot row of a leaf this wide fits in 16 registers beside the update.
constexpr Index kLeaf = 8;

// Finds the first largest entry of a column as its vectors go by.
template <class T>
class PivotSearch {
 public:
  LINWISE_INLINE void add(Vec<T> values, Mask<Vec<T>> rows) {
    const Vec<T> sizes = magnitude(values);
    rows_ = sizes > sizes_ ? rows : rows_;
    sizes_ = larger(sizes, sizes_);
  }

  // A column with nothing but zeros and NaNs keeps its row.
  LINWISE_INLINE Index row(Index otherwise) const {
    const Vec<T> best = largest(sizes_);
    if (!(best[0] > 0)) return otherwise;
    const auto candidates = sizes_ == best ? rows_ : Mask<Vec<T>>{} + INT32_MAX;
    return across_lanes(candidates, [](auto a, auto b) { return a < b ? a : b; })[0];
  }

 private:
  Vec<T> sizes_{};
  Mask<Vec<T>> rows_{};
};

// A few columns, repacked so that one vector of rows has all its columns side by side.
template <class T>
class Leaf {
 public:
  explicit Leaf(Matrix<T> a)
      : a_(a), groups_(ceil_div(a.rows, kStep)), values_(groups_ * kLeaf * kStep) {
    const Index whole = a.rows / kStep, zeroed = a.cols < kLeaf ? 0 : whole;
    std::fill(at(zeroed * kStep, 0), at(groups_ * kStep, 0), T{});
    for (Index j = 0; j < a.cols; ++j) {
      const T* column = a.at(0, j);
      for (Index g = 0; g < whole; ++g) store(group(g, j), load(column + g * kStep));
      for (Index i = whole * kStep; i < a.rows; ++i) *at(i, j) = column[i];
    }
  }

  void factor(Pivot* pivots) {
    PivotSearch<T> search;
    for (Index g = 0; g < groups_; ++g) search.add(load(group(g, 0)), rows_of(g));
    eliminate<0>(search.row(0), pivots);
    const Index whole = a_.rows / kStep;
    for (Index j = 0; j < a_.cols; ++j) {
      T* column = a_.at(0, j);
      for (Index g = 0; g < whole; ++g) store(column + g * kStep, load(group(g, j)));
      for (Index i = whole * kStep; i < a_.rows; ++i) column[i] = *at(i, j);
    }
  }

 private:
  static constexpr Index kStep = kLanes<T>;
  using Rows = Mask<Vec<T>>;

  T* group(Index g, Index j) const { return values_.data() + (g * kLeaf + j) * kStep; }
  T* at(std::size_t i, Index j) const { return group(i / kStep, j) + i % kStep; }
  static Rows rows_of(Index g) { return lane_numbers<Element<Rows>>() + Element<Rows>(g * kStep); }

  // Clears column J and searches column J + 1 in the same pass.
  template <Index J>
  LINWISE_INLINE void eliminate(Index pivot_row, Pivot* pivots) {
    pivots[J] = static_cast<Pivot>(pivot_row);
    T top[kLeaf];
    T *const here = at(J, 0), *const there = at(pivot_row, 0);
    LINWISE_UNROLL for (Index j = 0; j < kLeaf; ++j) {
      top[j] = there[j * kStep];
      there[j * kStep] = here[j * kStep];
      here[j * kStep] = top[j];
    }
    const T reciprocal = top[J] == 0 ? 0 : 1 / top[J];
    PivotSearch<T> search;
    const auto update = [&](Index g, Rows rows, auto choose) {
      T* const values = group(g, 0);
      const Vec<T> column = load(values + J * kStep), multipliers = column * reciprocal;
      store(values + J * kStep, choose(multipliers, column));
      LINWISE_UNROLL for (Index j = J + 1; j < kLeaf; ++j) {
        const Vec<T> old = load(values + j * kStep), fresh = old - multipliers * top[j];
        store(values + j * kStep, choose(fresh, old));
        if (j == J + 1) search.add(choose(fresh, Vec<T>{}), rows);
      }
    };
    constexpr Index kFirst = J / kStep;
    Rows rows = rows_of(kFirst);
    update(kFirst, rows, [&](Vec<T> below, Vec<T> above) { return rows > int{J} ? below : above; });
    for (Index g = kFirst + 1; g < groups_; ++g) {
      update(g, rows += int{kStep}, [](Vec<T> below, Vec<T>) { return below; });
    }
    if constexpr (J + 1 < kLeaf) {
      // Only a reciprocal that overflowed can make a padding row the largest.
      if (J + 1 < a_.cols) eliminate<J + 1>(std::min(search.row(J + 1), a_.rows - 1), pivots);
    }
  }

  Matrix<T> a_;
  Index groups_;
  Scratch<T> values_;
};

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

}  // namespace

template <class T>
void exchange_rows(Matrix<T> x, const Pivot* pivots, Index count, bool undo, int threads) {
  constexpr Index kCols = 8;
  threads = threads_for(static_cast<double>(count * x.cols), kElementsPerThread / 2, threads);
  const auto exchange = [&](Index j, Index cols) {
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
  parallel_ranges(x.cols, kCols, threads, exchange, 1);
}

template <class T>
void lu(Matrix<T> a, Pivot* pivots, const Tuning& tuning) {
  if (a.cols <= std::min(kLeaf, a.rows)) return Leaf<T>(a).factor(pivots);
  const Index half = a.cols > a.rows ? a.rows : split_point(a.cols, kLeaf);
  const Matrix<T> left = a.col_range(0, half), right = a.col_range(half, a.cols);
  lu(left, pivots, tuning);
  exchange_rows(right, pivots, half, false, tuning.threads);
  substitute<T>({left.row_range(0, half), true, true}, right.row_range(0, half), tuning);
  if (half == a.rows) return;

  const Matrix<T> below = left.row_range(half, a.rows), corner = right.row_range(half, a.rows);
  multiply<T>({corner, below, right.row_range(0, half), Update::kSubtract}, tuning);
  lu(corner, pivots + half, tuning);
  exchange_rows(below, pivots + half, corner.cols, false, tuning.threads);
  for (Index i = half; i < a.cols; ++i) pivots[i] += static_cast<Pivot>(half);
}

#define INSTANTIATE_LU(T) template void lu(Matrix<T>, Pivot*, const Tuning&);
LINWISE_FOR_REALS(INSTANTIATE_LU)
#define INSTANTIATE(T) template void exchange_rows(Matrix<T>, const Pivot*, Index, bool, int);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
