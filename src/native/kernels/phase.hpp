// The rule that settles the sign, or the phase, of an eigenvector or a singular vector.
#pragma once

#include "support/matrix.hpp"

namespace linwise {

// Turns each unit column until its first entry of at least `share` of the largest is real and
// positive. The rows of `partners`, as many as it has, are turned the other way. Both matrices have
// contiguous rows or columns.
template <class T>
void fix_phases(Matrix<T> columns, Matrix<T> partners, double share, int threads = 1);

}  // namespace linwise
