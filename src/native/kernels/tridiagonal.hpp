// A = Q T Q^H for one Hermitian matrix, with T real and tridiagonal.
#pragma once

#include "kernels/bidiagonal.hpp"

namespace linwise {

// Reads the lower triangle with its rows and columns in that order, times level * kCeiling<T>. T's
// diagonal goes to d and the entries beside it to e. Q leaves the last row alone: `q`, unless it is
// empty, receives the reflections that act on the other rows read from the bottom up.
template <class T>
void tridiagonalise(Matrix<T> lower, const Index* order, Real<T> level, double* d, double* e,
                    const Packed<T>& q, int threads);

}  // namespace linwise
