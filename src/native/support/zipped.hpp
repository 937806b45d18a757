// Vectors of consecutive entries as they lie in memory, where the parts of a complex number are
// side by side. Such a vector holds kLanes<T> entries. With these, one kernel serves all dtypes.
#pragma once

#include "support/simd.hpp"
#include "support/sizes.hpp"

namespace linwise {

template <class R>
LINWISE_INLINE Vec<R> load(const std::complex<R>* source) {
  return load(reinterpret_cast<const R*>(source));
}

template <class R>
LINWISE_INLINE void store(std::complex<R>* target, Vec<R> v) {
  store(reinterpret_cast<R*>(target), v);
}

template <class R>
LINWISE_INLINE Vec<R> load_first(const std::complex<R>* source, Index count) {
  return load_first(reinterpret_cast<const R*>(source), 2 * count);
}

template <class R>
LINWISE_INLINE void store_first(std::complex<R>* target, Vec<R> v, Index count) {
  store_first(reinterpret_cast<R*>(target), v, 2 * count);
}

// Calls body(first, count) for each vector of a line. All but the last have a constant count.
template <class T, class Body>
LINWISE_INLINE void for_each_vector(Index length, Body body) {
  Index k = 0;
  for (; k + kLanes<T> <= length; k += kLanes<T>) body(k, Fixed<kLanes<T>>{});
  if (k < length) body(k, length - k);
}

// Short runs are common, and a call to memcpy would dominate them.
template <class T>
LINWISE_INLINE void copy_run(const T* source, T* target, Index count) {
  constexpr Index kStep = kLanes<T>;
  if (count < kStep) return store_first(target, load_first(source, count), count);
  if (count > 256) return void(std::copy_n(source, count, target));
  store(target + count - kStep, load(source + count - kStep));
  for (Index j = 0; j + kStep < count; j += kStep) store(target + j, load(source + j));
}

// Which entry each lane belongs to.
template <class T, class Number = Real<T>>
LINWISE_INLINE Vec<Number> entry_numbers() {
  Vec<Number> v{};
  LINWISE_UNROLL for (int lane = 0; lane < kLanes<Number>; ++lane) v[lane] =
      Number(lane / kParts<T>);
  return v;
}

template <class R>
LINWISE_INLINE Vec<R> alternating(R even, R odd) {
  Vec<R> v{};
  LINWISE_UNROLL for (int lane = 0; lane < kLanes<R>; ++lane) v[lane] = lane % 2 ? odd : even;
  return v;
}

template <Vector V>
LINWISE_INLINE V with_parts_swapped(V v) {
  return shuffle<partner_lane<1>>(v, v);
}

template <Vector V>
LINWISE_INLINE V conjugated_entries(V v) {
  return V(Mask<V>(v) ^ Mask<V>(alternating<Element<V>>(0.0, -0.0)));
}

template <Vector V>
LINWISE_INLINE V times_i(V v) {
  return with_parts_swapped(conjugated_entries(v));
}

// The scalar `magnitude` of each entry, in each of its lanes.
template <class T>
LINWISE_INLINE Reals<T> entry_magnitudes(Reals<T> v) {
  return kIsComplex<T> ? magnitude(v) + with_parts_swapped(magnitude(v)) : magnitude(v);
}

template <class T>
LINWISE_INLINE Reals<T> multiple(T weight, Reals<T> v) {
  if constexpr (kIsComplex<T>) {
    return weight.real() * v + weight.imag() * times_i(v);
  } else {
    return weight * v;
  }
}

template <class T>
LINWISE_INLINE Reals<T> minus_multiple(Reals<T> rest, T weight, Reals<T> v) {
  if constexpr (kIsComplex<T>) {
    return rest - weight.real() * v - weight.imag() * times_i(v);
  } else {
    return rest - weight * v;
  }
}

// A sum of multiples of vectors. The weights' real and imaginary parts have a sum each, so that
// only the total needs a shuffle.
template <class T>
struct WeightedSum {
  Reals<T> by_part[kParts<T>];

  LINWISE_INLINE void add(const T& weight, Reals<T> v) {
    const auto* parts = reinterpret_cast<const Real<T>*>(&weight);
    LINWISE_UNROLL for (Index p = 0; p < kParts<T>; ++p) by_part[p] += parts[p] * v;
  }

  LINWISE_INLINE Reals<T> total() const {
    if constexpr (kIsComplex<T>) return by_part[0] + times_i(by_part[1]);
    return by_part[0];
  }
};

// Copies a block of at most kLanes<T> rows and columns to its transpose.
template <class T>
LINWISE_INLINE void transpose_block(const T* source, Index source_stride, Index rows, Index cols,
                                    T* target, Index target_stride) {
  Reals<T> square[kLanes<T>];
  LINWISE_UNROLL for (Index i = 0; i < kLanes<T>; ++i) {
    square[i] = i < rows ? load_first(source + i * source_stride, cols) : Reals<T>{};
  }
  transpose<T>(square);
  LINWISE_UNROLL for (Index j = 0; j < kLanes<T>; ++j) {
    if (j < cols) store_first(target + j * target_stride, square[j], rows);
  }
}

}  // namespace linwise
