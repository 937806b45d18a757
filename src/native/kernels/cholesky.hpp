#pragma once

#include "support/matrix.hpp"

namespace linwise {

// Overwrites the lower triangle of a real matrix with L, where a = L L^T, and leaves the rest
// alone. Returns false unless every pivot is positive and finite.
template <class T>
bool cholesky(Matrix<T> a, const Tuning& tuning);

}  // namespace linwise
