// Puts eigenvalues and singular values in order.
#pragma once

#include <numeric>

#include "support/scratch.hpp"

namespace linwise {

// By selection, which leaves equal values in LAPACK's order. `order` receives where each came from.
template <class Precedes>
void sort_values(Index n, double* values, Index* order, Precedes precedes) {
  std::iota(order, order + n, 0);
  for (Index i = 0; i + 1 < n; ++i) {
    const Index first = std::min_element(values + i, values + n, precedes) - values;
    std::swap(values[i], values[first]);
    std::swap(order[i], order[first]);
  }
}

// For values in order.
inline bool has_repeats(Index n, const double* values, double noise) {
  const auto are_tied = [=](double a, double b) { return std::abs(a - b) <= noise; };
  return std::adjacent_find(values, values + n, are_tied) != values + n;
}

}  // namespace linwise
