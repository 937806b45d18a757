#pragma once

#include <cstdint>
#include <numeric>

#include "support/matrix.hpp"

namespace linwise {

using Pivot = std::int32_t;

// LU with partial pivoting. `factors` has contiguous rows, and may be `a` itself. Step i exchanged
// rows i and pivots[i]. A zero pivot stays on the diagonal and the elimination goes on.
template <class T>
void lu(Matrix<T> a, Matrix<T> factors, Pivot* pivots, const Tuning& tuning);

// The exchanges from `first` up to `count` take row i to row places[i].
inline void find_places(const Pivot* pivots, Index count, Index rows, Pivot* places,
                        Index first = 0) {
  std::iota(places, places + rows, 0);
  for (Index i = count - 1; i >= first; --i) std::swap(places[i], places[pivots[i]]);
}

// Makes the first `count` exchanges on the rows of x, or takes them back.
template <class T>
void exchange_rows(Matrix<T> x, const Pivot* pivots, Index count, bool undo, int threads);

}  // namespace linwise
