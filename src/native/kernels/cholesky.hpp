#pragma once

#include "support/matrix.hpp"

namespace linwise {

// Reads the lower triangle of `a`. `factor` has contiguous rows or columns, and gets zeros above
// its diagonal, or anything if it is `a` itself. False if the matrix is not positive definite.
template <class T>
bool cholesky(Matrix<T> a, Matrix<T> factor, const Tuning& tuning);

}  // namespace linwise
