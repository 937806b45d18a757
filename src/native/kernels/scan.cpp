#include "kernels/scan.hpp"

#include <bit>

#include "kernels/copy.hpp"
#include "support/exponents.hpp"
#include "support/parallel.hpp"
#include "support/zipped.hpp"

namespace linwise {
namespace {

// Reads `Rows` rows side by side, because one stream alone cannot fill the memory bus.
template <Index Rows, class R>
bool rows_are_finite(const R* first, Index stride, Index count) {
  constexpr Index kStep = kLanes<R>;
  FiniteCheck<Vec<R>> check;
  for (Index next = 0; next < count; next += kStep) {
    const Index j = std::min(next, count - kStep);
    LINWISE_UNROLL for (Index i = 0; i < Rows; ++i) check.add(load(first + i * stride + j));
  }
  return check.passed();
}

template <class T>
bool all_finite_by_rows(Matrix<T> a) {
  using R = Real<T>;
  constexpr Index kRows = 8;
  if (a.has_contiguous_rows() && a.row_stride == a.cols && a.cols < 64) {
    a = Matrix<T>::by_rows(a.data, 1, a.rows * a.cols);
  }
  bool finite = true;
  if (!a.has_contiguous_rows() || a.cols * kParts<T> < kLanes<R>) {
    for (Index i = 0; i < a.rows; ++i) {
      for (Index j = 0; j < a.cols; ++j) finite &= is_finite(a(i, j));
    }
    return finite;
  }
  const auto row = [&](Index i) { return reinterpret_cast<const R*>(a.at(i, 0)); };
  Index i = 0;
  for (; i + kRows <= a.rows; i += kRows) {
    finite &= rows_are_finite<kRows>(row(i), a.row_stride * kParts<T>, a.cols * kParts<T>);
  }
  for (; i < a.rows; ++i) finite &= rows_are_finite<1>(row(i), 0, a.cols * kParts<T>);
  return finite;
}

template <Index Rows, class T>
LINWISE_INLINE void add_magnitudes(Matrix<T> a, Reals<T>* totals) {
  for_each_vector<T>(a.cols, [&](Index j, auto count) __attribute__((always_inline)) {
    Reals<T> total = magnitude(load_first(a.data + j, count));
    LINWISE_UNROLL for (Index i = 1; i < Rows; ++i) {
      total += magnitude(load_first(a.data + i * a.row_stride + j, count));
    }
    *totals++ += total;
  });
}

template <class T>
void sum_columns_serially(Matrix<T> a, Real<T>* sums) {
  constexpr Index kStep = kLanes<T>;
  if (a.has_contiguous_columns()) {
    for (Index j = 0; j < a.cols; ++j) {
      const T* column = a.at(0, j);
      Reals<T> even{}, odd{};
      Index i = 0;
      for (; i + 2 * kStep <= a.rows; i += 2 * kStep) {
        even += magnitude(load(column + i));
        odd += magnitude(load(column + i + kStep));
      }
      for (; i < a.rows; i += kStep)
        even += magnitude(load_first(column + i, std::min(kStep, a.rows - i)));
      sums[j] = sum(even + odd);
    }
    return;
  }
  const Scratch<Reals<T>> totals(ceil_div(a.cols, kStep));
  Real<T>* const parts = reinterpret_cast<Real<T>*>(totals.data());
  std::fill_n(totals.data(), ceil_div(a.cols, kStep), Reals<T>{});
  Index i = 0;
  if (a.has_contiguous_rows()) {
    for (; i + 8 <= a.rows; i += 8) add_magnitudes<8>(a.row_range(i, 8), totals.data());
    for (; i < a.rows; ++i) add_magnitudes<1>(a.row_range(i, 1), totals.data());
  }
  for (; i < a.rows; ++i) {
    for (Index j = 0; j < a.cols; ++j) parts[j * kParts<T>] += magnitude(a(i, j));
  }
  for (Index j = 0; j < a.cols; ++j)
    sums[j] = kIsComplex<T> ? parts[2 * j] + parts[2 * j + 1] : parts[j];
}

template <class T>
void sum_columns(Matrix<T> a, Real<T>* sums, int threads) {
  const auto sum_range = [&](Index first, Index count) {
    sum_columns_serially(a.col_range(first, count), sums + first);
  };
  parallel_ranges(a.cols, 16, threads_to_visit(a, threads), sum_range, 1);
}

template <class T>
bool all_zero(const T* first, Index stride, Index count) {
  int nonzero = 0;
  for (Index j = 0; j < count; ++j) nonzero |= first[j * stride] != T{};
  return !nonzero;
}

}  // namespace

template <class T>
bool all_finite(Matrix<T> a, int threads) {
  if (a.prefers_columns()) a = a.t();
  return all_ranges(a.rows, 8, threads_to_visit(a, threads), [&](Index first, Index count) {
    return all_finite_by_rows(a.row_range(first, count));
  });
}

template <class T>
bool unused_part_is_finite(Triangle<T> a, int threads) {
  // Rows read as one block. It bounds how much of the used triangle is read twice.
  constexpr Index kStrip = 32;
  if (a.matrix.prefers_columns()) a = a.t();
  const Index n = a.size();
  std::atomic<bool> finite{true};
  parallel_for(ceil_div(n, kStrip), threads_to_visit(a.matrix, threads), [&](Index strip) {
    const Index top = strip * kStrip, count = std::min(kStrip, n - top);
    const Index left = a.lower ? top : 0, right = a.lower ? n : top + count;
    if (!all_finite_by_rows(a.matrix.block(top, left, count, right - left))) finite = false;
  });
  return finite;
}

template <class T>
Real<T> largest_magnitude(Matrix<T> a, int threads) {
  // As integers, the bits of sizes are in their order, with NaN above them all.
  using Size = Element<Bits<Reals<T>>>;
  if (a.prefers_columns()) a = a.t();
  std::atomic<Size> peak = 0;
  parallel_ranges(a.rows, 8, threads_to_visit(a, threads), [&](Index first, Index count) {
    const Index step = a.has_contiguous_rows() ? kLanes<T> : 1;
    Reals<T> peaks{};
    FiniteCheck<Reals<T>> check;
    const auto take = [&](Reals<T> entries) {
      peaks = larger(entry_magnitudes<T>(entries), peaks), check.add(entries);
    };
    for (Index i = first; i < first + count; ++i) {
      Index j = 0;
      for (; step == kLanes<T> && j + step <= a.cols; j += step) take(load(a.at(i, j)));
      for (; j < a.cols; j += step) take(load_first(a.at(i, j), std::min(step, a.cols - j)));
    }
    const auto own = std::bit_cast<Size>(check.passed() ? largest(peaks)[0] : Real<T>(NAN));
    for (auto seen = peak.load(); seen < own && !peak.compare_exchange_weak(seen, own);) continue;
  });
  return std::bit_cast<Real<T>>(peak.load());
}

template <class T>
Real<T> one_norm(Matrix<T> a, int threads) {
  const Scratch<Real<T>> sums(a.cols);
  sum_columns(a, sums.data(), threads);
  Real<T> norm = 0;
  for (Index j = 0; j < a.cols; ++j) {
    if (std::isnan(sums[j])) return sums[j];
    norm = std::max(norm, sums[j]);
  }
  return norm;
}

template <class T>
Real<T> column_spread(Matrix<T> a, int threads) {
  const Scratch<Real<T>> sums(a.cols);
  sum_columns(a, sums.data(), threads);
  Real<T> least = sums[0], most = sums[0];
  for (Index j = 1; j < a.cols; ++j) {
    least = std::min(least, sums[j]), most = std::max(most, sums[j]);
  }
  return most / least;
}

template <class T>
int reach_below_diagonal(Matrix<T> a) {
  const Index n = a.rows;
  if (n > 2 && a(n - 1, 0) != T{}) return 2;
  for (Index k = 2; k < n; ++k) {
    const bool clear = a.has_contiguous_columns() ? all_zero(a.at(k, k - 2), 1, n - k)
                                                  : all_zero(a.at(k, 0), a.col_stride, k - 1);
    if (!clear) return 2;
  }
  return n > 1 && !all_zero(a.at(1, 0), a.row_stride + a.col_stride, n - 1);
}

template <class T>
bool is_symmetric(Matrix<T> a, bool conjugated, int threads) {
  // A square this size and its transposed copy stay in L1.
  constexpr Index kSide = 32;
  const Index n = a.rows;
  const auto image = [=](T x) { return conjugated ? conjugate(x) : x; };
  if (a(n - 1, 0) != image(a(0, n - 1))) return false;
  if (a.prefers_columns()) a = a.t();
  return all_ranges(n, kSide, threads_to_visit(a, threads), [&](Index first, Index count) {
    T buffer[kSide * kSide];
    for (Index top = first; top < first + count; top += kSide) {
      for (Index left = 0; left <= top; left += kSide) {
        const Matrix<T> below = a.row_range(top, kSide).col_range(left, kSide);
        const Matrix<T> mirrored{buffer, below.rows, below.cols, kSide, 1};
        copy(a.t().block(top, left, below.rows, below.cols), mirrored);
        int differs = 0;
        for (Index i = 0; i < below.rows; ++i) {
          for (Index j = 0; j < below.cols; ++j) {
            differs |= below(i, j) != image(buffer[i * kSide + j]);
          }
        }
        if (differs) return false;
      }
    }
    return true;
  });
}

#define INSTANTIATE(T)                                   \
  template bool all_finite(Matrix<T>, int);              \
  template bool unused_part_is_finite(Triangle<T>, int); \
  template Real<T> largest_magnitude(Matrix<T>, int);    \
  template Real<T> one_norm(Matrix<T>, int);             \
  template int reach_below_diagonal(Matrix<T>);          \
  template Real<T> column_spread(Matrix<T>, int);        \
  template bool is_symmetric(Matrix<T>, bool, int);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
