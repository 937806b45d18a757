// Moves a contiguous run of each matrix of a full group into lanes, and back. It is the inlined
// form of kernels/interleave.hpp, which gains from a length that is known when compiling.
//
// Runs move in squares of as many entries as matrices, transposed in registers. That takes
// log2(lanes) shuffles a vector (Eklundh, 1972), against a scalar load for each lane. The last
// square overlaps the one before. Short runs that adjoin move all at once.
#pragma once

#include "support/simd.hpp"
#include "support/sizes.hpp"

namespace linwise::lanes {

template <class R, class Length>
constexpr bool kIsShort = false;
template <class R, Index N>
constexpr bool kIsShort<R, Fixed<N>> = N < kLanes<R>;

// The entries that go in squares. A last one or two are not worth another.
template <class R>
constexpr Index squared_off(Index length) {
  const Index rest = length % kLanes<R>;
  return length < kLanes<R> || 8 * rest <= kLanes<R> ? length - rest : length;
}

template <class R, class Length>
LINWISE_INLINE void gather_run(const R* source, Index step, Length length, Vec<R>* to) {
  constexpr Index kWidth = kLanes<R>;
  if constexpr (kIsShort<R, Length>) {
    if (step == length) {
      Vec<R> runs[length];
      for (Index e = 0; e < length; ++e) runs[e] = load(source + e * kWidth);
      return transpose_packed<kWidth, length>(runs, to);
    }
  }
  const Index end = squared_off<R>(length);
  for (Index next = 0; next < end; next += kWidth) {
    const Index e = std::min(next, end - kWidth);
    Vec<R> square[kWidth];
    LINWISE_UNROLL for (Index k = 0; k < kWidth; ++k) square[k] = load(source + k * step + e);
    transpose<R>(square);
    LINWISE_UNROLL for (Index k = 0; k < kWidth; ++k) to[e + k] = square[k];
  }
  for (Index e = end; e < length; ++e) to[e] = load_strided(source + e, step);
}

template <class R, class Length>
LINWISE_INLINE void scatter_run(R* target, Index step, Length length, const Vec<R>* from) {
  constexpr Index kWidth = kLanes<R>;
  if constexpr (kIsShort<R, Length>) {
    if (step == length) {
      Vec<R> runs[length];
      transpose_packed<length, kWidth>(from, runs);
      for (Index e = 0; e < length; ++e) store(target + e * kWidth, runs[e]);
      return;
    }
  }
  const Index end = squared_off<R>(length);
  for (Index next = 0; next < end; next += kWidth) {
    const Index e = std::min(next, end - kWidth);
    Vec<R> square[kWidth];
    LINWISE_UNROLL for (Index k = 0; k < kWidth; ++k) square[k] = from[e + k];
    transpose<R>(square);
    LINWISE_UNROLL for (Index k = 0; k < kWidth; ++k) store(target + k * step + e, square[k]);
  }
  for (Index e = end; e < length; ++e) {
    LINWISE_UNROLL for (Index k = 0; k < kWidth; ++k) target[k * step + e] = from[e][k];
  }
}

}  // namespace linwise::lanes
