// A = U diag(values) Vh for one matrix with no more columns than rows.
#pragma once

#include "support/matrix.hpp"
#include "support/scalar.hpp"

namespace linwise {

template <class T>
struct Svd {
  Real<T>* values;  // Descending.
  Matrix<T> u{};    // Empty for the values alone. It has a's columns, or is square.
  Matrix<T> vh{};
};

// False if a is not finite, or its values are out of range. Entries too far below the largest for a
// square to hold them are dropped. `original`, which a was made from, shows if they were only
// noise.
template <class T>
bool svd(Matrix<T> a, const Svd<T>& result, Matrix<T> original, int threads);

}  // namespace linwise
