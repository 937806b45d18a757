// A = U diag(values) Vh for one matrix.
#pragma once

#include "signs.hpp"
#include "support/matrix.hpp"
#include "support/scalar.hpp"

namespace linwise {

template <class T>
struct Svd {
  Real<T>* values;  // Descending.
  Matrix<T> u{};    // Both are empty for the values alone. The longer one may be square.
  Matrix<T> vh{};
  Signs signs = Signs::kRule;

  Svd t() const { return {values, vh.t(), u.t(), signs}; }
};

// False if a is not finite, if its values are out of range, or for a tie. Entries too far below the
// largest for a square to hold them are dropped. `original`, which a was made from, shows if they
// were only noise.
template <class T>
bool svd(Matrix<T> a, const Svd<T>& result, Matrix<T> original, int threads);

}  // namespace linwise
