// The eigenvalues and eigenvectors of a symmetric tridiagonal matrix in each lane.
#pragma once

#include "support/exponents.hpp"

namespace linwise {

template <class R>
struct QlProblem {
  Index n;
  Vec<R>* d;  // The diagonal, which becomes the values, in no order. None is far above kCeiling.
  Vec<R>* e;  // Beside it, with room for n.
  Vec<R>* z;  // By columns. It is multiplied by the vectors.
  Index rows = n;
  R epsilon = kEpsilon<R>;  // That of the precision whose steps are to be taken.
  Vec<R> noise{};           // Entries that differ by less are tied.
};

// Returns the lanes that converged without a tie.
template <class R>
Mask<Vec<R>> diagonalise_by_ql(const QlProblem<R>& problem);

template <Vector V>
void start_as_identity(Index n, V* z) {
  std::fill_n(z, n * n, V{});
  for (Index i = 0; i < n; ++i) z[i * n + i] = splat(Element<V>{1});
}

}  // namespace linwise
