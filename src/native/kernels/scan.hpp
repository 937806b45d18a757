// Passes that read a matrix once.
#pragma once

#include "support/matrix.hpp"
#include "support/scalar.hpp"

namespace linwise {

template <class T>
bool all_finite(Matrix<T> a, int threads = 1);

// Looks at the diagonal and the other triangle, and little else.
template <class T>
bool unused_part_is_finite(Triangle<T> a, int threads);

// Not finite if any entry is not, or if the `magnitude` of a complex one overflows.
template <class T>
Real<T> largest_magnitude(Matrix<T> a, int threads = 1);

// The largest column sum of `magnitude`; not finite if any entry is not.
template <class T>
Real<T> one_norm(Matrix<T> a, int threads = 1);

// How far below the diagonal the nonzero entries reach: 0, 1, or 2 for anything further.
template <class T>
int reach_below_diagonal(Matrix<T> a);

// The largest column sum of `magnitude` over the least.
template <class T>
Real<T> column_spread(Matrix<T> a, int threads = 1);

// With `conjugated`, whether it is Hermitian.
template <class T>
bool is_symmetric(Matrix<T> a, bool conjugated, int threads = 1);

// Whether an entry other than zero is smaller than that.
template <class T>
bool has_entry_below(Matrix<T> a, Real<T> limit) {
  if (a.prefers_columns()) a = a.t();
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.cols; ++j) {
      if (a(i, j) != T{} && magnitude(a(i, j)) < limit) return true;
    }
  }
  return false;
}

// Whether every diagonal entry is finite and nonzero.
template <class T>
bool has_sound_diagonal(Matrix<T> a) {
  bool sound = true;
  for (Index i = 0; i < std::min(a.rows, a.cols); ++i) {
    sound &= is_finite(a(i, i)) && a(i, i) != T{};
  }
  return sound;
}

}  // namespace linwise
