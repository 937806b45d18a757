// The eigenvalues of one Hermitian matrix, ascending, with or without its eigenvectors.
#pragma once

#include "signs.hpp"
#include "support/matrix.hpp"
#include "support/scalar.hpp"

namespace linwise {

template <class T>
struct Eigh {
  Real<T>* values;
  Matrix<T> vectors;  // Empty, or with contiguous rows or columns.
  Signs signs = Signs::kRule;
};

// False if the matrix or a value is not finite, if its entries span more than the range that can be
// squared, or for a tie. `source` is the matrix that it was computed from, if it was.
template <class T>
bool eigh(Triangle<T> a, const Eigh<T>& result, int threads, Matrix<T> source = {});

}  // namespace linwise
