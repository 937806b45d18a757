// The eigenvalues and eigenvectors of one symmetric tridiagonal matrix that does not split.
#pragma once

#include "signs.hpp"
#include "support/matrix.hpp"

namespace linwise {

struct Division {
  Index leaf_rows;  // The most that a piece may have. It is left to the QL iteration.
  double noise;     // Entries that differ by less are tied.
  Signs signs;
};

// d is the diagonal and becomes the values, in no order; e is beside it. No entry is far above
// kCeiling<R>. z has contiguous rows of zeros, and its columns become the vectors. False if an
// iteration fails, or for a tie.
template <class R>
bool divide_and_conquer(double* d, const double* e, Matrix<R> z, Division division, int threads);

}  // namespace linwise
