// The eigenvalues and eigenvectors of a symmetric tridiagonal matrix, or of one in each lane.
#pragma once

#include "signs.hpp"
#include "support/exponents.hpp"

namespace linwise {

// V is R for one matrix, and its vector for several.
template <class R, class V>
struct QlProblem {
  Index n;
  V* d;          // The diagonal, which becomes the values, in no order. None is far above kCeiling.
  V* e;          // Beside it, with room for n.
  Vec<R>* z;     // By columns. It is multiplied by the vectors.
  Index height;  // Of a column of z.
  V noise;       // Entries that differ by less are tied.
  Signs signs;
};

// Returns the lanes that converged without a tie.
template <class R, class V>
auto diagonalise_by_ql(const QlProblem<R, V>& problem) -> decltype(V{} < V{});

}  // namespace linwise
