// The eigenvalues and eigenvectors of one symmetric tridiagonal matrix.
#pragma once

#include "support/matrix.hpp"

namespace linwise {

// How the sizes of the rows vary: little, in order, or otherwise.
enum class Grading { kNone, kSteady, kUneven };

// d is the diagonal and becomes the values, in no order; e is beside it. No entry is far above
// kCeiling<R>. The columns of z, which has contiguous rows, become the vectors. False if an
// iteration fails.
template <class R>
bool divide_and_conquer(double* d, const double* e, Matrix<R> z, Grading grading, int threads);

}  // namespace linwise
