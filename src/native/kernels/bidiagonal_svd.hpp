#pragma once

#include "kernels/turns.hpp"

namespace linwise {

// Overwrites the diagonal of a bidiagonal matrix with its singular values, in no order and with any
// sign, to the precision of R. `turns`, unless it is null, gathers the vectors. Entries must be
// near 1 at most, and those up to `floor` are negligible. False if it does not converge.
template <class R>
bool diagonalise(Index n, double* diagonal, double* above, double floor, Turns<R>* turns);

}  // namespace linwise
