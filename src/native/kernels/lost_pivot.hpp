// Notices a pivot that may be nothing but rounding error. Whether such a pivot comes out as zero,
// and so whether the reference fails, depends on the order of operations: only it can say.
//
// A cheap screen finds pivots that lost half their digits to cancellation. Those are compared with
// their first-order sensitivity |y|^T |L| |U| |z|, where y and z are the null vectors that the
// factors would have if the pivot were zero (Higham, sections 9.11 and 10.3). Scaling rows or
// columns does not change that comparison.
#pragma once

#include "support/matrix.hpp"
#include "support/scalar.hpp"

namespace linwise {

// The screen's limit on cancellation, a few times 1 / sqrt(epsilon): rounding error can pass for a
// pivot only after an earlier one has lost the other half. tasks/pivot_screen.py agrees.
template <class T>
constexpr Real<T> kMostCancellation = sizeof(Real<T>) == 4 ? 0x1p9 : 0x1p22;

// No entry of the factors has a `magnitude` above `peak`.
template <class T>
bool lu_lost_a_pivot(Matrix<T> factors, Real<T> peak = INFINITY);

// `a` is the matrix of which `lower` is the factor; only its diagonal is read.
template <class T>
bool cholesky_lost_a_pivot(Matrix<T> a, Matrix<T> lower);

}  // namespace linwise
