#pragma once

#include "support/matrix.hpp"
#include "support/scalar.hpp"

namespace linwise {

// The ascending eigenvalues of the Hermitian matrix that a lower triangle stands for. False if that
// is not finite, or its rows or its values are out of range.
template <class T>
bool eigenvalues(Matrix<T> lower, Real<T>* values, int threads);

}  // namespace linwise
