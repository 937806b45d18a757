// Puts values in order, and gives vectors the signs that an iteration without them has found.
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

// An iteration that turns only the probe, a row with no pattern, finds its product with each vector
// in n^2 steps. That tells the vector's sign.
inline double probe_entry(Index i) { return std::sin(static_cast<double>((i + 1) * (i + 1))); }

// Calls match(j, k, is_opposite) for each column j of z, whose values are `own`, and the column k
// that has the same rank among the `probed` values. `product(k)` is that of the probe.
template <class R, class Value, class Product, class Match>
void match_with_probe(Matrix<R> z, const double* own, const Value* probed, Product product,
                      Match match) {
  const Index n = z.cols;
  const Scratch<double> numbers(2 * n);
  const Scratch<Index> orders(2 * n);
  for (const Index side : {0, 1}) {
    for (Index i = 0; i < n; ++i) numbers[i] = side ? probed[i] : own[i];
    sort_values(n, numbers.data(), &orders[side * n], std::less{});
  }
  double* const sums = &numbers[n];
  std::fill_n(sums, n, 0);
  for (Index i = 0; i < n; ++i) {
    const double weight = probe_entry(i);
    for (Index j = 0; j < n; ++j) sums[j] += weight * z(i, j);
  }
  for (Index rank = 0; rank < n; ++rank) {
    const Index j = orders[rank], k = orders[n + rank];
    match(j, k, (sums[j] < 0) != (product(k) < 0));
  }
}

template <class R>
void negate_column(Matrix<R> z, Index j) {
  for (Index i = 0; i < z.rows; ++i) z(i, j) = -z(i, j);
}

}  // namespace linwise
