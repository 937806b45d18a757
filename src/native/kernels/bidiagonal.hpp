// A = Q B P^T by Householder reflections, where B is real and upper bidiagonal.
#pragma once

#include "support/matrix.hpp"
#include "support/scalar.hpp"

namespace linwise {

// Where to leave reflections, in the form that `Reflections` adopts. Empty if they are not wanted.
template <class T>
struct Packed {
  Matrix<T> vectors;
  T* taus;
};

template <class T>
struct Bidiagonal {
  double *diagonal, *above;  // Of B times the level.
  Packed<T> q, p;            // P's are one shorter: it leaves the first column alone.
};

// For a with no more columns than rows. Returns the power of two that brings its largest entry near
// 1, or zero if it is not finite.
template <class T>
Real<T> bidiagonalise(Matrix<T> a, const Bidiagonal<T>& result, int threads);

}  // namespace linwise
