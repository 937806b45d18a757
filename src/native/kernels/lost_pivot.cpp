#include "kernels/lost_pivot.hpp"

#include "kernels/scan.hpp"
#include "support/scratch.hpp"

namespace linwise {
namespace {

// Covers the terms that are left out when each sum is replaced by its largest.
template <class T>
constexpr Real<T> kNoise = 32 * kEpsilon<T>;

// Each examination costs a triangular solve. A matrix with a long tail of small pivots, such as a
// kernel matrix with jitter, has only the first few examined.
constexpr int kMostExamined = 4;

// With z the null vector of the first k rows of an upper triangle, and z[k] = 1, the largest term
// of each row's product with z.
template <class T>
void largest_terms(Matrix<T> upper, Index k, bool unit_diagonal, Real<T>* largest) {
  const Scratch<T> z(k + 1);
  std::fill_n(z.data(), k, T{});
  std::fill_n(largest, k, 0);
  z[k] = 1;
  const auto take = [&](Index i, Index j) {
    const T term = upper(i, j) * z[j];
    z[i] -= term;
    largest[i] = std::max(largest[i], magnitude(term));
  };
  const bool by_columns = upper.prefers_columns();
  for (Index row = k - 1; row >= 0; --row) {
    if (by_columns) {
      for (Index i = 0; i <= row; ++i) take(i, row + 1);
    } else {
      for (Index j = row + 1; j <= k; ++j) take(row, j);
    }
    if (!unit_diagonal) z[row] /= upper(row, row);
  }
}

template <class T>
Real<T> sensitivity(Matrix<T> lower, bool unit_lower, Matrix<T> upper, Index k) {
  const Scratch<Real<T>> left(k), right(k);
  largest_terms(lower.t(), k, unit_lower, left.data());
  largest_terms(upper, k, false, right.data());
  Real<T> total = 0;
  for (Index j = 0; j < k; ++j) total += left[j] * right[j];
  return total;
}

template <class T, class Sensitivity>
bool is_lost(Real<T> pivot, Real<T> cancelled, int& examined, Sensitivity sensitivity) {
  if (!(pivot * kMostCancellation<T> < cancelled)) return false;
  if (pivot / kNoise<T> <= cancelled) return true;
  return examined++ < kMostExamined && !(pivot / kNoise<T> > sensitivity());
}

}  // namespace

template <class T>
bool lu_lost_a_pivot(Matrix<T> factors, Real<T> peak) {
  int examined = 0;
  for (Index k = 1; k < std::min(factors.rows, factors.cols); ++k) {
    const Real<T> pivot = magnitude(factors(k, k));
    // No multiplier's `magnitude` exceeds kParts, so a pivot's column and row seldom have to be
    // read.
    if (pivot * kMostCancellation<T> >= kParts<T> * peak) continue;
    const Real<T> above = largest_magnitude(factors.block(0, k, k, 1));
    if (pivot * kMostCancellation<T> >= kParts<T> * above) continue;
    const Real<T> cancelled = above * largest_magnitude(factors.block(k, 0, 1, k));
    const auto examine = [&] { return sensitivity(factors, true, factors, k); };
    if (is_lost<T>(pivot, cancelled, examined, examine)) return true;
  }
  return false;
}

template <class T>
bool cholesky_lost_a_pivot(Matrix<T> a, Matrix<T> lower) {
  int examined = 0;
  for (Index k = 1; k < a.rows; ++k) {
    const Real<T> root = std::real(lower(k, k));
    const auto examine = [&] { return sensitivity(lower, false, lower.t(), k); };
    if (is_lost<T>(root * root, std::real(a(k, k)), examined, examine)) return true;
  }
  return false;
}

#define INSTANTIATE(T)                               \
  template bool lu_lost_a_pivot(Matrix<T>, Real<T>); \
  template bool cholesky_lost_a_pivot(Matrix<T>, Matrix<T>);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
