// The code in this folder takes one matrix, or a group with a matrix in each lane. So V is a real
// number or a vector of them, a test gives a bool or a mask, and a branch is a `select`.
#pragma once

#include "support/pack.hpp"

namespace linwise::generic {

using linwise::square_root;

template <Number V>
using Truth = decltype(V{} < V{});

template <class T, Number V>
using Entry = std::conditional_t<kIsComplex<T>, Split<V>, V>;

template <class T>
using Complex = std::complex<Real<T>>;

template <Number V>
LINWISE_INLINE V constant(double x) {
  if constexpr (Vector<V>) {
    return splat(static_cast<Element<V>>(x));
  } else {
    return static_cast<V>(x);
  }
}

template <std::floating_point R>
LINWISE_INLINE R square_root(R x) {
  return std::sqrt(x);
}

template <Number V>
LINWISE_INLINE Truth<V> has_sign_bit(V x) {
  if constexpr (Vector<V>) {
    return Mask<V>(x) < 0;
  } else {
    return std::signbit(x);
  }
}

// `size` is not negative.
template <Number V>
LINWISE_INLINE V with_sign_of(V size, V x) {
  if constexpr (Vector<V>) {
    return V(Mask<V>(size) | (Mask<V>(x) & Mask<V>(-V{})));
  } else {
    return std::copysign(size, x);
  }
}

// Lanes keep row numbers as reals.
template <Number V>
LINWISE_INLINE Index highest(V rows) {
  if constexpr (Vector<V>) {
    return static_cast<Index>(largest(rows)[0]);
  } else {
    return static_cast<Index>(rows);
  }
}

template <Number V>
LINWISE_INLINE Index lowest(V rows) {
  return -highest(-rows);
}

template <class E, Number V>
LINWISE_INLINE E from_real(V x) {
  if constexpr (std::is_same_v<E, V>) {
    return x;
  } else {
    return {x, V{}};
  }
}

}  // namespace linwise::generic
