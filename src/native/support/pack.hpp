// A pack holds one number of any dtype in each lane. Complex numbers keep their real and imaginary
// parts in separate vectors, so that their arithmetic needs no shuffles.
#pragma once

#include "support/exponents.hpp"

namespace linwise {

// Code in generic/ also keeps the parts of one number in a `Split`.
template <class V>
concept Number = Vector<V> || std::floating_point<V>;

template <Number V>
struct Split {
  V re, im;
};

template <class T>
using Pack = std::conditional_t<kIsComplex<T>, Split<Reals<T>>, Reals<T>>;

template <class T>
using Lanewise = Mask<Reals<T>>;

template <class T>
constexpr Index kPackLanes = kLanes<Real<T>>;

template <Number V>
LINWISE_INLINE Split<V> operator+(Split<V> a, Split<V> b) {
  return {a.re + b.re, a.im + b.im};
}

template <Vector V>
LINWISE_INLINE Split<V> operator+(Split<V> a, Element<V> b) {
  return {a.re + b, a.im};
}

template <Number V>
LINWISE_INLINE Split<V> operator-(Split<V> a, Split<V> b) {
  return {a.re - b.re, a.im - b.im};
}

template <Number V>
LINWISE_INLINE Split<V> operator-(Split<V> a) {
  return {-a.re, -a.im};
}

template <Number V>
LINWISE_INLINE Split<V> operator*(Split<V> a, Split<V> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <Number V>
LINWISE_INLINE Split<V> operator*(Split<V> a, V b) {
  return {a.re * b, a.im * b};
}

template <Vector V>
LINWISE_INLINE Split<V> operator/(Split<V> a, V b) {
  return {a.re / b, a.im / b};
}

template <Number V>
LINWISE_INLINE Split<V> conjugate(Split<V> a) {
  return {a.re, -a.im};
}

// c + a b, in as few fused steps as it can be.
template <Number V>
LINWISE_INLINE V plus_product(V c, V a, V b) {
  return c + a * b;
}

template <Number V>
LINWISE_INLINE Split<V> plus_product(Split<V> c, Split<V> a, Split<V> b) {
  return {c.re + a.re * b.re - a.im * b.im, c.im + a.re * b.im + a.im * b.re};
}

// c - a b.
template <Number V>
LINWISE_INLINE V minus_product(V c, V a, V b) {
  return c - a * b;
}

template <Number V>
LINWISE_INLINE Split<V> minus_product(Split<V> c, Split<V> a, Split<V> b) {
  return {c.re - a.re * b.re + a.im * b.im, c.im - a.re * b.im - a.im * b.re};
}

// c + conj(a) b.
template <Vector V>
LINWISE_INLINE V plus_inner(V c, V a, V b) {
  return c + a * b;
}

template <Vector V>
LINWISE_INLINE Split<V> plus_inner(Split<V> c, Split<V> a, Split<V> b) {
  return {c.re + a.re * b.re + a.im * b.im, c.im + a.re * b.im - a.im * b.re};
}

template <Vector V>
LINWISE_INLINE V squared(V a) {
  return a * a;
}

template <Number V>
LINWISE_INLINE V squared(Split<V> a) {
  return a.re * a.re + a.im * a.im;
}

// The larger part: within a factor of 1.42 of the modulus, and it cannot overflow.
template <Vector V>
LINWISE_INLINE V magnitude(Split<V> a) {
  return larger(magnitude(a.re), magnitude(a.im));
}

template <Vector V>
LINWISE_INLINE V modulus_floor(V a) {
  return magnitude(a);
}

template <Vector V>
LINWISE_INLINE V modulus_floor(Split<V> a) {
  return magnitude(a);
}

template <Vector V>
LINWISE_INLINE V modulus_ceiling(V a) {
  return magnitude(a);
}

template <Number V>
LINWISE_INLINE V modulus_ceiling(Split<V> a) {
  return magnitude(a.re) + magnitude(a.im);
}

template <Vector V>
LINWISE_INLINE V reciprocal(V a) {
  return 1 / a;
}

// As for one number, in scalar.hpp.
template <Vector V>
LINWISE_INLINE Split<V> reciprocal(Split<V> a) {
  const Mask<V> is_mostly_real = magnitude(a.re) >= magnitude(a.im);
  const V large = is_mostly_real ? a.re : a.im, small = is_mostly_real ? a.im : a.re;
  const V ratio = small / large, total = large + small * ratio;
  const V first = 1 / total + total * 0, second = ratio * first;
  return {is_mostly_real ? first : second, is_mostly_real ? -second : -first};
}

template <Vector V>
LINWISE_INLINE Split<V> operator/(Split<V> a, Split<V> b) {
  return a * reciprocal(b);
}

template <Vector V>
LINWISE_INLINE Mask<V> are_equal(V a, V b) {
  return a == b;
}

template <Vector V>
LINWISE_INLINE Mask<V> are_equal(Split<V> a, Split<V> b) {
  return (a.re == b.re) & (a.im == b.im);
}

template <class P>
LINWISE_INLINE auto is_zero(P a) {
  return are_equal(a, P{});
}

template <Number V>
LINWISE_INLINE V real_part(V a) {
  return a;
}

template <Number V>
LINWISE_INLINE V real_part(Split<V> a) {
  return a.re;
}

template <Number V>
LINWISE_INLINE V imaginary_part(V) {
  return V{};
}

template <Number V>
LINWISE_INLINE V imaginary_part(Split<V> a) {
  return a.im;
}

// As integers, the bits of sizes are in their order, with NaN above them all.
template <class P>
LINWISE_INLINE auto size_bits(P a) {
  using Sizes = Bits<decltype(real_part(a))>;
  return larger(Sizes(magnitude(real_part(a))), Sizes(magnitude(imaginary_part(a))));
}

template <Vector V>
LINWISE_INLINE std::complex<Element<V>> sum(Split<V> a) {
  return {sum(a.re), sum(a.im)};
}

template <int Lanes>
constexpr int opposite_lane(int lane) {
  return Lanes - 1 - lane;
}

template <Vector V>
LINWISE_INLINE V reversed(V a) {
  return shuffle<opposite_lane<kLanes<Element<V>>>>(a, a);
}

template <Vector V>
LINWISE_INLINE Split<V> reversed(Split<V> a) {
  return {reversed(a.re), reversed(a.im)};
}

// Lane i gets the sum of number i % Count, in few more steps than one sum takes.
template <int Count, int Step = 1, Vector V>
LINWISE_INLINE V sums_in_turn(const V* numbers) {
  constexpr int kWidth = kLanes<Element<V>>;
  if constexpr (Step >= kWidth) {
    return numbers[0];
  } else if constexpr (Count == 1) {
    const V both = numbers[0] + shuffle<partner_lane<Step>>(numbers[0], numbers[0]);
    return sums_in_turn<1, 2 * Step>(&both);
  } else {
    V halves[Count / 2];
    LINWISE_UNROLL for (int i = 0; i < Count / 2; ++i) {
      const V a = numbers[2 * i], b = numbers[2 * i + 1];
      halves[i] = shuffle<exchanged_lane<kWidth, Step, 0>>(a, b) +
                  shuffle<exchanged_lane<kWidth, Step, Step>>(a, b);
    }
    return sums_in_turn<Count / 2, 2 * Step>(halves);
  }
}

template <int Count, Vector V>
LINWISE_INLINE Split<V> sums_in_turn(const Split<V>* numbers) {
  V re[Count], im[Count];
  LINWISE_UNROLL for (int i = 0; i < Count; ++i) re[i] = numbers[i].re, im[i] = numbers[i].im;
  return {sums_in_turn<Count>(re), sums_in_turn<Count>(im)};
}

// Zero in each lane that is finite, and NaN in the others.
template <Vector V>
LINWISE_INLINE V poison(V a) {
  return a * 0;
}

template <Vector V>
LINWISE_INLINE V poison(Split<V> a) {
  return a.re * 0 + a.im * 0;
}

template <Vector V>
LINWISE_INLINE V select(Mask<V> chosen, V a, V b) {
  return chosen ? a : b;
}

template <Vector V>
LINWISE_INLINE Split<V> select(Mask<V> chosen, Split<V> a, Split<V> b) {
  return {chosen ? a.re : b.re, chosen ? a.im : b.im};
}

template <class P, class M>
LINWISE_INLINE void swap_where(M chosen, P& a, P& b) {
  const P old = a;
  a = select(chosen, b, a);
  b = select(chosen, old, b);
}

template <class T>
LINWISE_INLINE Pack<T> pack_of(Reals<T> values) {
  if constexpr (kIsComplex<T>) {
    return {values, Reals<T>{}};
  } else {
    return values;
  }
}

template <class T>
LINWISE_INLINE Split<Vec<T>> splat(std::complex<T> z) {
  return {splat(z.real()), splat(z.imag())};
}

template <Vector V>
LINWISE_INLINE Element<V> lane_of(const V& a, Index lane) {
  return a[lane];
}

template <Vector V>
LINWISE_INLINE std::complex<Element<V>> lane_of(const Split<V>& a, Index lane) {
  return {a.re[lane], a.im[lane]};
}

// Of a row that is stored in consecutive packs.
template <class P>
LINWISE_INLINE auto entry(const P* packs, Index column) {
  constexpr Index kWidth = kLanes<Element<decltype(real_part(*packs))>>;
  return lane_of(packs[column / kWidth], column % kWidth);
}

// Which lanes of such a row's pack hold columns before that one.
template <class T>
LINWISE_INLINE Lanewise<T> lanes_before(Index pack, Index column) {
  return lane_numbers<Real<T>>() < Real<T>(column - pack * kPackLanes<T>);
}

// One lane's number, in every lane.
template <Vector V>
LINWISE_INLINE V spread(const V& a, Index lane) {
  return splat(reinterpret_cast<const Element<V>*>(&a)[lane]);
}

template <Vector V>
LINWISE_INLINE Split<V> spread(const Split<V>& a, Index lane) {
  return {spread(a.re, lane), spread(a.im, lane)};
}

// Writes the first lanes of `source` to those from `lane` on.
template <int Count, Vector V>
LINWISE_INLINE void store_lanes(V& target, Index lane, V source) {
  std::memcpy(reinterpret_cast<Element<V>*>(&target) + lane, &source, Count * sizeof source[0]);
}

template <int Count, Vector V>
LINWISE_INLINE void store_lanes(Split<V>& target, Index lane, Split<V> source) {
  store_lanes<Count>(target.re, lane, source.re), store_lanes<Count>(target.im, lane, source.im);
}

template <Vector V>
LINWISE_INLINE void set_lane(V& a, Index lane, Element<V> value) {
  a[lane] = value;
}

template <Vector V>
LINWISE_INLINE void set_lane(Split<V>& a, Index lane, std::complex<Element<V>> value) {
  a.re[lane] = value.real();
  a.im[lane] = value.imag();
}

}  // namespace linwise
