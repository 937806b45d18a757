// Moves columns into the lanes of packs, and back.
#pragma once

#include "support/matrix.hpp"
#include "support/pack.hpp"

namespace linwise {

// Row i becomes pack i. Lanes beyond the last column repeat it, or are zero.
template <class T>
void interleave(Matrix<T> source, Pack<T>* packs);

template <class T>
void deinterleave(const Pack<T>* packs, Matrix<T> target);

// Matrices of a stack, no more than a pack has lanes.
template <class T>
struct Laneful {
  Matrix<T> first;
  Index step, count;

  // Packs hold their entries in the order that they have in memory.
  Matrix<Pack<T>> view(Pack<T>* packs) const {
    return first.prefers_columns() ? Matrix<Pack<T>>::by_columns(packs, first.rows, first.cols)
                                   : Matrix<Pack<T>>::by_rows(packs, first.rows, first.cols);
  }

  // Spare lanes repeat the last matrix, so they raise no false alarm.
  void gather(Pack<T>* packs) const;
  void scatter(const Pack<T>* packs) const;
};

}  // namespace linwise
