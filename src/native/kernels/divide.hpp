// The eigenvalues and eigenvectors of one symmetric tridiagonal matrix.
#pragma once

#include "support/matrix.hpp"

namespace linwise {

// d is the diagonal and becomes the values, in no order; e is beside it. No entry is far above
// kCeiling<R>. The columns of z, which has contiguous rows, become the vectors. A graded matrix has
// its large entries last. False if an iteration fails.
template <class R>
bool divide_and_conquer(double* d, const double* e, Matrix<R> z, bool is_graded, int threads);

}  // namespace linwise
