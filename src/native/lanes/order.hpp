// Puts values and their vectors in their final order, and settles the vectors' signs.
#pragma once

#include <bit>

#include "lanes/sheet.hpp"

namespace linwise::lanes {

enum class Order { kAscending, kDescending };

// The columns, which are contiguous, follow their values. There may be none. Which pairs are
// compared does not depend on the values (Batcher's merge exchange; Knuth, algorithm 5.2.2M).
template <class T>
void sort(std::span<Reals<T>> values, View<T> columns, Order order) {
  const auto compare = [&](Index p, Index q) {
    const auto is_unordered =
        order == Order::kAscending ? values[q] < values[p] : values[p] < values[q];
    swap_where(is_unordered, values[p], values[q]);
    for (Index i = 0; i < columns.rows; ++i) {
      swap_where(is_unordered, columns.at(0, p)[i], columns.at(0, q)[i]);
    }
  };
  const Index n = std::ssize(values), half = std::bit_ceil(values.size()) / 2;
  for (Index bit = half; bit > 0; bit /= 2) {
    for (Index i = 0; i + bit < n; ++i) {
      if (!(i & bit)) compare(i, i + bit);
    }
    for (Index reach = half; reach > bit; reach /= 2) {
      for (Index i = bit; i + reach - bit < n; ++i) {
        if (i & bit) compare(i, i + reach - bit);
      }
    }
  }
}

// The rule of kernels/phase.hpp.
template <class T>
void fix_phases(View<T> columns, View<T> partners, Real<T> share) {
  for (Index j = 0; j < columns.cols; ++j) {
    Reals<T> peak{}, place{};
    Pack<T> leader{};
    for (Index i = 0; i < columns.rows; ++i) peak = larger(squared(columns(i, j)), peak);
    for (Index i = columns.rows - 1; i >= 0; --i) {
      const auto is_large = squared(columns(i, j)) >= peak * (share * share);
      leader = select(is_large, columns(i, j), leader);
      if constexpr (kIsComplex<T>) place = is_large ? splat(Real<T>(i)) : place;
    }
    Pack<T> phase;
    if constexpr (kIsComplex<T>) {
      phase = leader * (1 / square_root(squared(leader)));
    } else {
      phase = leader < 0 ? splat(T{-1}) : splat(T{1});
    }
    for (Index i = 0; i < columns.rows; ++i) {
      columns(i, j) = columns(i, j) * conjugate(phase);
      if constexpr (kIsComplex<T>) columns(i, j).im = place == Real<T>(i) ? 0 : columns(i, j).im;
    }
    for (Index i = 0; j < partners.rows && i < partners.cols; ++i) {
      partners(j, i) = partners(j, i) * phase;
    }
  }
}

}  // namespace linwise::lanes
