// LAPACK's packed LU factors and row exchanges, as three separate results.
#pragma once

#include "kernels/copy.hpp"
#include "kernels/lu.hpp"

namespace linwise {

// Both results have contiguous rows. With `places`, `lower` becomes P L.
template <class T>
void unpack_lu(Matrix<T> factors, const Pivot* places, Matrix<T> lower, Matrix<T> upper) {
  const Index rank = lower.cols;
  for (Index i = 0; i < lower.rows; ++i) {
    const Index from = places ? places[i] : i, before = std::min(from, rank);
    T* const row = lower.at(i, 0);
    for (Index j = 0; j < before; ++j) row[j] = factors(from, j);
    std::fill(row + before, row + rank, T{});
    if (from < rank) row[from] = 1;
  }
  for (Index i = 0; i < rank; ++i) {
    T* const row = upper.at(i, 0);
    std::fill_n(row, i, T{});
    for (Index j = i; j < upper.cols; ++j) row[j] = factors(i, j);
  }
}

template <class R>
void write_permutation(const Pivot* places, Matrix<R> p) {
  fill_with_zeros(p);
  for (Index i = 0; i < p.rows; ++i) p(i, places[i]) = 1;
}

}  // namespace linwise
