// The singular values of a bidiagonal matrix.
#pragma once

#include "job.hpp"

namespace linwise {

// Overwrites the diagonal with them, in no order and with any sign, to the precision of R. Entries
// must be near 1 at most. False if it does not converge.
template <class R>
bool find_bidiagonal_values(Index n, double* diagonal, double* above, int threads);

}  // namespace linwise
