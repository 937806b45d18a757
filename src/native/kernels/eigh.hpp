// The eigenvalues of one Hermitian matrix, ascending, with or without its eigenvectors.
#pragma once

#include "support/matrix.hpp"
#include "support/scalar.hpp"

namespace linwise {

// `vectors` is empty, or column-major. False if the matrix or a value is
// not finite, or if its entries span more than the range that can be squared.
template <class T>
bool eigh(Triangle<T> a, Real<T>* values, Matrix<T> vectors, int threads);

}  // namespace linwise
