// The eigenvalues and eigenvectors of a symmetric tridiagonal matrix in each lane.
#pragma once

#include "support/exponents.hpp"

namespace linwise {

// d is the diagonal and becomes the values, in no order. e is beside it, and has room for n. No
// entry is far above kCeiling. z becomes the vectors, by columns. Returns the lanes that converged.
template <class R>
Mask<Vec<R>> diagonalise_by_ql(Index n, Vec<R>* d, Vec<R>* e, Vec<R>* z);

}  // namespace linwise
