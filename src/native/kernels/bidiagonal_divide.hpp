// The singular values and vectors of one upper bidiagonal matrix that does not split.
#pragma once

#include "signs.hpp"
#include "support/matrix.hpp"

namespace linwise {

// d is the diagonal and becomes the values, in no order; e is above it. Entries must be near 1 at
// most. u and v have contiguous rows of zeros, and their columns become the vectors. False if an
// iteration fails, or if entries that differ by less than `noise` decide a step.
template <class R>
bool divide_and_conquer(double* d, double* e, Matrix<R> u, Matrix<R> v, Signs signs, double noise,
                        int threads);

}  // namespace linwise
