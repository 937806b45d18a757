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

}  // namespace linwise
