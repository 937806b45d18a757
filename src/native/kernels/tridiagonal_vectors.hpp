// The eigenvalues and eigenvectors of one symmetric tridiagonal matrix.
#pragma once

#include "kernels/divide.hpp"
#include "signs.hpp"

namespace linwise {

// d is the diagonal and becomes the values, ascending; e is beside it. No entry is far above
// kCeiling<R>. z has contiguous rows, and its column order[j] becomes the vector of value j. False
// if an iteration fails, or for a tie.
template <class R>
bool find_tridiagonal_vectors(double* d, const double* e, Matrix<R> z, Index* order,
                              Division division, int threads);

}  // namespace linwise
