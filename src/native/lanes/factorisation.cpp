// The ops that return factors, or the determinant read off them.
#include "kernels/determinant.hpp"
#include "kernels/lu.hpp"
#include "lanes/steps.hpp"
#include "task_options.hpp"

namespace linwise {

using namespace lanes;

namespace {

// The screen of lost_pivot.hpp.
template <class T, class Size>
Mask<Vec<T>> lanes_with_cancellation(Square<T, Size>& factors) {
  Mask<Vec<T>> suspects{};
  repeat(factors.n, 1, factors.n, [&](Index k) {
    Vec<T> above = magnitude(factors(0, k)), beside = magnitude(factors(k, 0));
    repeat(factors.n, 1, k, [&](Index j) {
      above = larger(magnitude(factors(j, k)), above);
      beside = larger(magnitude(factors(k, j)), beside);
    });
    suspects |= magnitude(factors(k, k)) * kMostCancellation<T> < above * beside;
  });
  return suspects;
}

template <class T>
[[gnu::noinline]] void examine_lu(const Job& job, Index first, Index count, const Vec<T>* factors,
                                  Mask<Vec<T>> suspects) {
  const Index n = job.operands[0].rows;
  const Scratch<T> one(n * n);
  for (Index lane = 0; lane < count; ++lane) {
    if (!suspects[lane]) continue;
    for (Index e = 0; e < n * n; ++e) one[e] = factors[e][lane];
    if (lu_lost_a_pivot(Matrix<T>::by_rows(one.data(), n, n))) job.doubt(first + lane);
  }
}

template <class T, class Size>
void report_lost_pivots(const Job& job, const Group<T>& group, Square<T, Size>& factors) {
  const auto suspects = lanes_with_cancellation(factors);
  if (!any(suspects)) return;
  // Handing out the factors' own address would keep them out of registers on the usual path too.
  Square<T, Size> spilled(factors.n);
  for_each_entry(factors.n, [&](Index i, Index j) { spilled(i, j) = factors(i, j); });
  examine_lu<T>(job, group.first, group.count, spilled.data(), suspects);
}

// Reads the factors from the result.
template <class T>
[[gnu::noinline]] void examine_cholesky(const Job& job, bool lower, Index first, Index count,
                                        Mask<Vec<T>> suspects) {
  for (Index position = first; position < first + count; ++position) {
    if (!suspects[position - first]) continue;
    const auto a = matrix_of<T>(job, 0, position), factor = matrix_of<T>(job, 1, position);
    if (cholesky_lost_a_pivot(a, lower ? factor : factor.t())) job.doubt(position);
  }
}

template <class T>
struct RowSums {
  Vec<T> least = splat(std::numeric_limits<T>::infinity()), most{};

  template <class Size, class Entries>
  RowSums(Size n, Entries&& a) {
    repeat(n, 0, n, [&](Index i) {
      Vec<T> total = magnitude(a(i, 0));
      repeat(n, 1, n, [&](Index j) { total += magnitude(a(i, j)); });
      least = total < least ? total : least;
      most = larger(total, most);
    });
  }

  Vec<T> spread() const { return most / least; }
};

// As `is_better_transposed` in drivers/factorisation.cpp.
template <class T, class Size>
void transpose_where_better(Square<T, Size>& a, const RowSums<T>& rows) {
  if (!any((rows.most > T{kGradedRows} * rows.least) | (a(0, a.n - 1) == 0))) [[likely]]
    return;
  const auto graded = rows.spread() > T{kGradedRows} * RowSums<T>(a.n, transposed(a)).spread();
  const auto better = (graded & (a(a.n - 1, 0) != 0)) | lower_triangular_lanes(a);
  for_each_pair(a.n, [&](Index i, Index j) { swap_where(better, a(i, j), a(j, i)); });
}

void cholesky_lanes(const Job& job, const TriangleOptions& options) {
  for_each_group(job, [&]<class T, class Size>(const Group<T>& group, Square<T, Size>& a) {
    group.gather(0, a, !options.lower);
    Mask<Vec<T>> suspects{};
    if ((options.check_finite && !all_finite(a)) || !lanes::cholesky(a, suspects)) return false;
    group.scatter(1, a, !options.lower);
    if (any(suspects)) examine_cholesky<T>(job, options.lower, group.first, group.count, suspects);
    return true;
  });
}

void lu_factor_lanes(const Job& job, const NoOptions&) {
  const auto body = [&]<class T, class Size>(const Group<T>& group, Square<T, Size>& a) {
    Column<T, Size> pivots;
    group.gather(0, a);
    lanes::lu(a, pivots);
    Mask<Vec<T>> singular{};
    for (Index i = 0; i < a.n; ++i) singular |= a(i, i) == 0;
    if (any(singular) || !all_finite(a)) return false;
    report_lost_pivots(job, group, a);
    group.scatter(1, a);
    for (Index lane = 0; lane < group.count; ++lane) {
      Pivot* rows = matrix_of<Pivot>(job, 2, group.first + lane).data;
      for (Index i = 0; i < a.n; ++i) rows[i] = static_cast<Pivot>(pivots[i][lane]);
    }
    return true;
  };
  for_each_group<4>(job, body);
}

void det_lanes(const Job& job, const NoOptions&) {
  const auto body = [&]<class T, class Size>(const Group<T>& group, Square<T, Size>& a) {
    Column<T, Size> pivots, diagonal;
    group.gather(0, a, !wants_logarithm(job));
    const RowSums<T> rows(a.n, as_is(a));
    transpose_where_better(a, rows);
    // No product is skipped, so an entry that is not finite always reaches the diagonal.
    lanes::lu(a, pivots);
    // The rows' sums stand in for the terms that cancelled, which spares the usual case the screen.
    const Vec<T> least_sound = rows.most * (1 / kMostCancellation<T>);
    Vec<T> product = splat(T{1});
    Mask<Vec<T>> slight{}, underflowed{};
    for (Index i = 0; i < a.n; ++i) {
      diagonal[i] = pivots[i] == T(i) ? a(i, i) : -a(i, i);
      product *= diagonal[i];
      if (i > 0) slight |= magnitude(a(i, i)) < least_sound;
      underflowed |= magnitude(product) < std::numeric_limits<T>::min();
    }
    if (any(slight)) report_lost_pivots(job, group, a);
    if (!wants_logarithm(job) && !any(underflowed) && all_finite(&product, 1)) {
      if constexpr (std::is_same_v<T, double>) {
        group.scatter_column(1, 0, Fixed<1>{}, &product);
      } else {
        for (Index lane = 0; lane < group.count; ++lane) {
          matrix_of<double>(job, 1, group.first + lane)(0, 0) = product[lane];
        }
      }
      return true;
    }
    for (Index lane = 0; lane < group.count; ++lane) {
      Determinant<T> determinant;
      for (Index i = 0; i < a.n; ++i) determinant.multiply(diagonal[i][lane]);
      if (!determinant.write(job, group.first + lane)) job.doubt(group.first + lane);
    }
    return true;
  };
  for_each_group<4>(job, body);
}

const Export<cholesky_lanes> exported_cholesky_lanes("cholesky_lanes", takes_groups<>);
const Export<lu_factor_lanes> exported_lu_factor_lanes("lu_factor_lanes", takes_groups<>);
const Export<det_lanes> exported_det_lanes("det_lanes", takes_groups<>);

}  // namespace
}  // namespace linwise
