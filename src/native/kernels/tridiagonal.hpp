// A = Q T Q^H for one Hermitian matrix, with T real and tridiagonal.
#pragma once

#include "kernels/bidiagonal.hpp"

namespace linwise {

// Reads the lower triangle times level * kCeiling<T>, with its rows and columns in reverse if it is
// turned. T's diagonal goes to d and the entries beside it to e. Q leaves the last row alone: `q`,
// unless it is empty, receives the reflections that act on the other rows read from the bottom up.
template <class T>
void tridiagonalise(Matrix<T> lower, bool is_turned, Real<T> level, double* d, double* e,
                    const Packed<T>& q, int threads);

}  // namespace linwise
