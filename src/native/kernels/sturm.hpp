// The values of an unreduced tridiagonal or bidiagonal matrix, each found by itself.
#pragma once

#include "job.hpp"

namespace linwise {

// Both replace d by the values, to that relative precision. They return false, and change nothing,
// for a matrix that is better left to an iteration: a small one, or one whose entries or values
// span more than about 1e60.

// `squares` are those of the entries beside the diagonal.
bool find_eigenvalues_in_lanes(Index n, double* d, const double* squares, double epsilon,
                               int threads);

bool find_singular_values_in_lanes(Index n, double* d, const double* e, double epsilon,
                                   int threads);

}  // namespace linwise
