// The eigenvalues and eigenvectors of one symmetric tridiagonal matrix that does not split.
#pragma once

#include "support/matrix.hpp"

namespace linwise {

// d is the diagonal and becomes the values, in no order; e is beside it. No entry is far above
// kCeiling<R>. z has contiguous rows of zeros, and its columns become the vectors. False if an
// iteration fails, or if entries that differ by less than `noise` decide a step.
template <class R>
bool divide_and_conquer(double* d, const double* e, Matrix<R> z, double noise, int threads);

}  // namespace linwise
