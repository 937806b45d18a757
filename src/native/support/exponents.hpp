// Powers of two and rough roots, read from the bits of each lane. Scaling by a power of two is
// exact, so it keeps squares in range at no cost in accuracy.
#pragma once

#include <cstdint>

#include "support/simd.hpp"

namespace linwise {

template <Vector V>
using Bits = Vec<std::conditional_t<sizeof(Element<V>) == 4, std::uint32_t, std::uint64_t>>;

template <class T>
constexpr T power_of_two(int exponent) {
  T power = 1;
  for (; exponent > 0; --exponent) power *= 2;
  for (; exponent < 0; ++exponent) power /= 2;
  return power;
}

// A sum of squares below this may have lost digits to underflow.
template <class T>
constexpr Real<T> kLeastSafeSquare = std::numeric_limits<Real<T>>::min() / kEpsilon<T>;

// The largest entry is scaled to this, so that inner products keep their digits for all columns
// down to its reciprocal.
template <class T, class Limits = std::numeric_limits<Real<T>>>
constexpr Real<T> kCeiling = power_of_two<Real<T>>((Limits::max_exponent - Limits::digits) / 2 - 4);

// The power of two at or below a normal number.
template <Vector V>
LINWISE_INLINE V binade(V x) {
  return V(Bits<V>(x) & Bits<V>(splat(std::numeric_limits<Element<V>>::infinity())));
}

// A number's bits are close to its logarithm, so these two need no division and no square root.
template <Vector V>
LINWISE_INLINE V reciprocal_binade(V x) {
  const Bits<V> one = Bits<V>(splat(Element<V>{1}));
  return V(one + one - Bits<V>(binade(x)));
}

template <Vector V>
LINWISE_INLINE V rough_geometric_mean(V x, V y) {
  return V((Bits<V>(magnitude(x)) + Bits<V>(magnitude(y))) >> 1);
}

// The power of two that brings any size near 1, as far as it and its reciprocal are both normal.
template <Vector V>
LINWISE_INLINE V leveller(V size) {
  constexpr Element<V> kLeast = std::numeric_limits<Element<V>>::min();
  return reciprocal_binade(smaller(larger(size, splat(kLeast)), splat(1 / kLeast)));
}

// An entry of a unit vector, unless it is so small that its products could be subnormal, and slow.
template <class R, class V>
LINWISE_INLINE V unless_negligible(V x) {
  return magnitude(x) < kEpsilon<R> * kEpsilon<R> ? 0 : x;
}

// 1 / x where both are normal, to a unit in the last place.
LINWISE_INLINE Vec<double> quick_reciprocal(Vec<double> x) {
#if defined(__AVX512F__)
  const Vec<double> rough = _mm512_maskz_rcp14_pd(0xff, x), error = 1 - x * rough;
  const Vec<double> better = rough + rough * error;
  return better + better * (error * error);
#else
  return 1 / x;
#endif
}

// 1 / sqrt(x) for a normal x, to a unit or so in the last place.
template <Vector V>
LINWISE_INLINE V reciprocal_root(V x) {
#if defined(__AVX512F__)
  // The divider is slow on vectors this wide. One step of third or fourth order refines a 14-bit
  // estimate.
  V root;
  if constexpr (sizeof(Element<V>) == 4) {
    root = _mm512_maskz_rsqrt14_ps(0xffff, x);
  } else {
    root = _mm512_maskz_rsqrt14_pd(0xff, x);
  }
  const V error = 1 - x * root * root;
  using T = Element<V>;
  const V rest = sizeof(T) == 4 ? splat(T{0.375}) : T{0.375} + T{0.3125} * error;
  return root + root * error * (T{0.5} + rest * error);
#else
  return 1 / square_root(x);
#endif
}

}  // namespace linwise
