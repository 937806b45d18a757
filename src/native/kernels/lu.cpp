// Recursive LU with partial pivoting: factor the left columns, bring the right ones up to date,
// factor what is left (Toledo, Locality of reference in LU decomposition, 1997). A larger matrix is
// first cut into strips of columns.
//
// L U = P A + E with |E| <= gamma(n) |L| |U|, and one more rounding for the pivot's reciprocal
// (Higham, theorem 9.3). The rule for pivots is LAPACK's, so growth is the same.
#include "kernels/lu.hpp"

#include "kernels/copy.hpp"
#include "kernels/substitute.hpp"
#include "kernels/tile.hpp"
#include "support/pipeline.hpp"
#include "support/sizes.hpp"
#include "support/zipped.hpp"

namespace linwise {
namespace {

// A whole number of vectors, and few enough that the pivot row stays in registers.
template <class T>
constexpr Index kLeafCols = std::max<Index>(kRegisters < 32 ? 8 / kParts<T> : 8, kLanes<T>);

// Finds the first largest entry of a column as its vectors go by.
template <class T>
class PivotSearch {
 public:
  using Rows = Mask<Reals<T>>;

  LINWISE_INLINE void add(Reals<T> values, Rows rows) {
    // So written, the next vector waits for a maximum alone, and not for a comparison.
    const Reals<T> before = std::exchange(sizes_, larger(entry_magnitudes<T>(values), sizes_));
    rows_ = sizes_ != before ? rows : rows_;
  }

  LINWISE_INLINE Reals<T> size() const { return largest(sizes_); }

  // A column with nothing but zeros and NaNs keeps its row.
  LINWISE_INLINE Index row(Index otherwise) const {
    const Reals<T> best = size();
    if (!(best[0] > 0)) return otherwise;
    const auto candidates = sizes_ == best ? rows_ : Rows{} + INT32_MAX;
    return across_lanes(candidates, [](auto a, auto b) { return a < b ? a : b; })[0];
  }

 private:
  Reals<T> sizes_{};
  Rows rows_{};
};

// A few columns, repacked so that one vector of rows has all its columns side by side.
template <class T>
class Leaf {
 public:
  explicit Leaf(Matrix<T> a)
      : a_(a), groups_(ceil_div(a.rows, kStep)), values_(groups_ * kLeaf * kStep) {
    const Index zeroed = a.cols < kLeaf ? 0 : a.rows / kStep;
    std::fill(at(zeroed * kStep, 0), at(groups_ * kStep, 0), T{});
    for_each_square([&](T* given, T* own, Index rows, Index cols) __attribute__((always_inline)) {
      transpose_block(given, a.row_stride, rows, cols, own, kStep);
    });
  }

  void factor(Pivot* pivots) {
    PivotSearch<T> search;
    for (Index g = 0; g < groups_; ++g) search.add(load(group(g, 0)), rows_of(g));
    eliminate<0>(search, pivots);
    for_each_square([&](T* given, T* own, Index rows, Index cols) __attribute__((always_inline)) {
      transpose_block(own, kStep, cols, rows, given, a_.row_stride);
    });
  }

 private:
  static constexpr Index kStep = kLanes<T>, kLeaf = kLeafCols<T>;
  using Rows = Mask<Reals<T>>;

  T* group(Index g, Index j) const { return values_.data() + (g * kLeaf + j) * kStep; }
  T* at(std::size_t i, Index j) const { return group(i / kStep, j) + i % kStep; }
  static Rows rows_of(Index g) {
    return entry_numbers<T, Element<Rows>>() + Element<Rows>(g * kStep);
  }

  template <class Body>
  LINWISE_INLINE void for_each_square(Body body) const {
    for (Index g = 0; g < groups_; ++g) {
      for (Index j = 0; j < a_.cols; j += kStep) {
        const Index rows = std::min(kStep, a_.rows - g * kStep),
                    cols = std::min(kStep, a_.cols - j);
        T *const given = a_.at(g * kStep, j), *const own = group(g, j);
        rows == kStep&& cols == kStep ? body(given, own, kStep, kStep)
                                      : body(given, own, rows, cols);
      }
    }
  }

  // Clears column J and searches column J + 1 in the same pass.
  template <Index J>
  LINWISE_INLINE void eliminate(const PivotSearch<T>& found, Pivot* pivots) {
    // Only a reciprocal that overflowed can make a padding row the largest.
    const Index pivot_row = std::min(found.row(J), a_.rows - 1), groups = groups_;
    T *const first = values_.data(), *const here = at(J, 0), *const there = at(pivot_row, 0);
    T top[kLeaf];
    LINWISE_UNROLL for (Index j = 0; j < kLeaf; ++j) {
      top[j] = there[j * kStep];
      there[j * kStep] = here[j * kStep];
      here[j * kStep] = top[j];
    }
    pivots[J] = static_cast<Pivot>(pivot_row);
    T factor;
    if constexpr (kIsComplex<T>) {
      factor = top[J] == T{} ? T{} : reciprocal(top[J]);
    } else {
      // The division need not wait for the row to be found.
      const T size = found.size()[0];
      factor = size == 0 ? top[J] * 0 : std::copysign(1 / size, top[J]);
    }
    PivotSearch<T> search;
    const auto update = [&](Index g, Rows rows, auto choose) {
      T* const values = first + g * kLeaf * kStep;
      const Reals<T> column = load(values + J * kStep), multipliers = multiple(factor, column);
      store(values + J * kStep, choose(multipliers, column));
      LINWISE_UNROLL for (Index j = J + 1; j < kLeaf; ++j) {
        const Reals<T> old = load(values + j * kStep);
        const Reals<T> fresh = minus_multiple(old, top[j], multipliers);
        store(values + j * kStep, choose(fresh, old));
        if (j == J + 1) search.add(choose(fresh, Reals<T>{}), rows);
      }
    };
    constexpr Index kFirst = J / kStep;
    Rows rows = rows_of(kFirst);
    update(kFirst, rows, [&](auto below, auto above) { return rows > int{J} ? below : above; });
    for (Index g = kFirst + 1; g < groups; ++g) {
      update(g, rows += int{kStep}, [](auto below, auto) { return below; });
    }
    if constexpr (J + 1 < kLeaf) {
      if (J + 1 < a_.cols) eliminate<J + 1>(search, pivots);
    }
  }

  Matrix<T> a_;
  Index groups_;
  Scratch<T> values_;
};

// Brings `right` up to date with the factored columns on its left.
template <class T>
void eliminate(Matrix<T> left, const Pivot* pivots, Matrix<T> right, const Tuning& tuning) {
  const Index count = left.cols;
  exchange_rows(right, pivots, count, false, tuning.threads);
  substitute<T>({left.row_range(0, count), true, true}, right.row_range(0, count), tuning);
  if (count == left.rows) return;
  multiply<T>({right.row_range(count, left.rows), left.row_range(count, left.rows),
               right.row_range(0, count), Update::kSubtract},
              tuning);
}

// For no more columns than rows.
template <class T>
void factor_by_halves(Matrix<T> a, Pivot* pivots, const Tuning& tuning) {
  if (a.cols <= kLeafCols<T>) return Leaf<T>(a).factor(pivots);
  const Index half = split_point(a.cols, kLeafCols<T>), rest = a.cols - half;
  factor_by_halves(a.col_range(0, half), pivots, tuning);
  eliminate(a.col_range(0, half), pivots, a.col_range(half, rest), tuning);
  const Matrix<T> below = a.row_range(half, a.rows);
  factor_by_halves(below.col_range(half, rest), pivots + half, tuning);
  exchange_rows(below.col_range(0, half), pivots + half, rest, false, tuning.threads);
  for (Index i = half; i < a.cols; ++i) pivots[i] += static_cast<Pivot>(half);
}

// The strips are worked on in compact copies, unless those would take much memory.
template <class T>
void factor_by_strips(Matrix<T> given, Matrix<T> a, Pivot* pivots, int threads,
                      const Tuning& serial) {
  constexpr Index kMostCopiedBytes = 64 << 20;
  const Index width = strip_width<T>(a.cols, kTileCols<T>), strips = ceil_div(a.cols, width);
  const bool is_copied = strips * width * a.rows * Index{sizeof(T)} <= kMostCopiedBytes;
  const Scratch<T> copies(is_copied ? strips * width * a.rows : 0);
  const auto part = [&](Index top, Index strip) {
    Matrix<T> whole = a.col_range(strip * width, width);
    if (is_copied) whole.data = &copies[strip * width * a.rows], whole.row_stride = width;
    return whole.row_range(top * width, a.rows);
  };
  const auto load = [&](Index strip) {
    if (is_copied || given.data != a.data)
      copy(given.col_range(strip * width, width), part(0, strip));
  };
  const auto update = [&](Index source, Index strip) {
    eliminate(part(source, source), pivots + source * width, part(source, strip), serial);
  };
  const auto factor = [&](Index strip) {
    return factor_by_halves(part(strip, strip), pivots + strip * width, serial), true;
  };
  // Later exchanges move only the rows below a strip's square.
  run_pipeline(strips, threads, load, update, factor, [&](Index strip) {
    const Index end = (strip + 1) * width;
    if (is_copied)
      copy(part(0, strip).row_range(0, end), a.row_range(0, end).col_range(strip * width, width));
  });
  for (Index i = width; i < a.cols; ++i) pivots[i] += static_cast<Pivot>(i / width * width);
  parallel_for(strips, threads, [&](Index strip) {
    const Index top = (strip + 1) * width;
    if (top >= a.rows) return;
    const Scratch<Pivot> places(a.rows);
    find_places(pivots, a.cols, a.rows, places.data(), top);
    const CopyUnless<T> held(is_copied, part(strip + 1, strip).t());
    const Matrix<T> below = held.view.t(), target = a.col_range(strip * width, width);
    for (Index i = 0; i < below.rows; ++i)
      copy_run(below.at(i, 0), target.at(places[top + i], 0), below.cols);
  });
}

}  // namespace

template <class T>
void lu(Matrix<T> a, Matrix<T> factors, Pivot* pivots, const Tuning& tuning) {
  const Matrix<T> left = factors.col_range(0, a.rows), right = factors.col_range(left.cols, a.cols);
  const double work =
      static_cast<double>(left.cols * left.cols) * a.rows * kParts<T> * kParts<T> / 3;
  const int threads = threads_for(work, 16 * kMultiplyAddsPerThread, tuning.threads);
  const bool copies = a.data != factors.data;
  const bool has_three_strips = left.cols > 2 * strip_width<T>(left.cols, kTileCols<T>);
  if (has_three_strips && can_be_shared(work, 4 * kMultiplyAddsPerThread)) {
    factor_by_strips(a.col_range(0, left.cols), left, pivots, threads, tuning.serial());
  } else {
    if (copies) copy(a.col_range(0, left.cols), left, threads);
    factor_by_halves(left, pivots, threads > 1 ? tuning : tuning.serial());
  }
  if (right.cols == 0) return;
  if (copies) copy(a.col_range(left.cols, right.cols), right, tuning.threads);
  eliminate(left, pivots, right, tuning);
}

#define INSTANTIATE(T) template void lu(Matrix<T>, Matrix<T>, Pivot*, const Tuning&);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
