// What Jacobi's methods for eigenvalues and for singular values share.
#pragma once

#include "lanes/sheet.hpp"

namespace linwise::lanes {

// Convergence is quadratic, and seldom takes ten sweeps. This only bounds the loop.
constexpr int kMostSweeps = 40;

template <class T>
struct Rotation {
  Reals<T> cosine;
  Pack<T> sine;
  Reals<T> secant;

  LINWISE_INLINE void turn(Pack<T>& p, Pack<T>& q) const {
    const Pack<T> old = p;
    p = minus_product(old * cosine, conjugate(sine), q);
    q = plus_product(q * cosine, sine, old);
  }
};

// The smaller of the two rotations that diagonalise [first, cross; conj(cross), second], given half
// of second - first. Neither that nor `cross` may be far above 1, nor both far below it.
template <class T>
LINWISE_INLINE Rotation<T> diagonalising(Reals<T> gap, Pack<T> cross, Lanewise<T> matters) {
  constexpr Real<T> kHalf = 0.5;
  const Reals<T> reach = reciprocal_root(gap * gap + squared(cross));
  const Reals<T> cosine_squared = kHalf + kHalf * magnitude(gap) * reach;
  const Reals<T> secant = reciprocal_root(cosine_squared), cosine = cosine_squared * secant;
  const Pack<T> sine = cross * ((gap < 0 ? -reach : reach) * kHalf * secant);
  // Many rotations follow one another, so each must keep lengths as nearly as it can.
  const Reals<T> shortfall = kHalf * (1 - cosine * cosine - squared(sine));
  return {matters ? cosine + cosine * shortfall : splat(Real<T>{1}),
          select(matters, sine + sine * shortfall, Pack<T>{}), secant};
}

// Of the largest square that lanes take.
template <class Size>
constexpr Index kMostPairs = 24;
template <Index N>
constexpr Index kMostPairs<Fixed<N>> = N / 2;

// Calls body(number, p, q) for the pairs p < q whose sum is round + 1, modulo n. They are disjoint,
// so their rotations overlap in the processor. The n rounds make a sweep as good as one by rows
// (Luk and Park, On parallel Jacobi orderings, 1989).
template <class Size, class Body>
LINWISE_INLINE void for_each_pair_of(Index round, Size n, Body body) {
  Index number = 0;
  for (Index sum = round + 1; sum <= 2 * n - 3; sum += n) {
    for (Index p = std::max<Index>(sum - n + 1, 0); 2 * p < sum; ++p) body(number++, p, sum - p);
  }
}

}  // namespace linwise::lanes
