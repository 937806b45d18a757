// Eigenvectors from a Schur form: substitution in T for all of them at once, and a product with Z
// (Golub and Van Loan, section 7.6.4). Each has a residual of a small multiple of epsilon ||A||, in
// the balanced matrix. Nothing is scaled on the way, so a vector that would overflow is a failure.
#pragma once

#include "generic/similarity.hpp"

namespace linwise::generic {

// A real Schur form as a complex one. Each block's rotation has for its first column the block's
// own eigenvector, with the sign that LAPACK's trevc starts from.
template <std::floating_point R, Number V>
void make_triangular(const Similarity<R, V>& a, Rows<std::complex<R>, V> t) {
  using P = Pack<std::complex<R>>;
  const Index end = a.end();
  for (Index i = 0; i < a.n; ++i) {
    for (Index p = 0; p < end; ++p) t.row(i)[p] = from_real<P>(a.h.row(i)[p]);
  }
  for (Index k = 0; k + 1 < a.n; ++k) {
    const Truth<V> is_block = a.h(k + 1, k) != 0;
    if (!any(is_block)) continue;
    const V b = a.h(k, k + 1), above = magnitude(b), below = magnitude(a.h(k + 1, k));
    const V x = square_root(above / (above + below)), y = square_root(below / (above + below));
    const V c = select(is_block, select(above >= below, x, with_sign_of(x, b)), constant<V>(1));
    const V s = select(is_block, select(above >= below, with_sign_of(y, b), y), V{});
    // By [c, i s; i s, c].
    for (Index p = t.pack_of_column(k); p < end; ++p) {
      const P upper = t.row(k)[p], lower = t.row(k + 1)[p];
      t.row(k)[p] = {c * upper.re + s * lower.im, c * upper.im - s * lower.re};
      t.row(k + 1)[p] = {c * lower.re + s * upper.im, c * lower.im - s * upper.re};
    }
    for (Index i = 0; i <= k; ++i) {
      const Split<V> left = t(i, k), right = t(i, k + 1);
      t.set(i, k, {c * left.re - s * right.im, c * left.im + s * right.re});
      t.set(i, k + 1, {c * right.re - s * left.im, c * right.im + s * left.re});
    }
  }
}

// Each row of T goes on with that of Z^H, which becomes the conjugate of an eigenvector. The
// diagonal is read from `values`.
template <class C, Number V>
void substitute_and_expand(Rows<C, V> t, Index n, Rows<C, V> values) {
  const Index packs = t.packs_for(n);
  const ScratchRows<C, V> room(n, packs);
  const Rows<C, V> x = room.view, z{t.data + packs, t.stride};
  for (Index i = n - 1; i >= 0; --i) {
    const Pack<C> diagonal = t.spread(values(0, i));
    x.combine(
        i + 1, n, t.pack_of_column(i + 1), packs, [&](Index k) { return t(i, k); },
        [&](Index p, auto sums) {
          for (const Pack<C>& sum : sums) {
            // Equal values are moved apart by a rounding error, so a defective matrix has an
            // answer.
            const Pack<C> value = values.data[p], gap = value - diagonal;
            const Reals<C> least = larger(kEpsilon<C> * modulus_ceiling(value),
                                          splat(kLeastSafeSquare<C> * Real<C>(n)));
            x.row(i)[p++] = sum / select(modulus_ceiling(gap) < least, pack_of<C>(-least), gap);
          }
        });
    x.set(i, i, {constant<V>(1), V{}});
  }
  for (Index j = n - 1; j > 0; --j) {
    z.combine(
        0, j + 1, 0, packs, [&](Index k) { return conjugate(x(k, j)); },
        [&](Index p, auto sums) { std::ranges::copy(sums, z.row(j) + p); });
  }
}

struct Normalisation {
  double leading_share;  // The first entry of that share of the largest becomes real.
  bool keeps_sign;       // Of its real part, as LAPACK does for a real matrix. Else it is positive.
};

template <Number V>
struct Normalised {
  Truth<V> is_in_range, is_tied;
};

// Gives row j a norm of 1.
template <class C, Number V>
Normalised<V> normalise(Rows<C, V> z, Index n, Index j, Normalisation how, Truth<V> is_paired) {
  using R = Real<C>;
  V total{}, peak{}, second{};
  for (Index i = 0; i < n; ++i) {
    const V square = squared(z(j, i));
    total += square, second = larger(second, smaller(square, peak)), peak = larger(square, peak);
  }
  // The margin is for another rounding of the same square.
  const V least = peak * (R(how.leading_share * how.leading_share) - 4 * kEpsilon<R>);
  Split<V> leader{};
  V place{};
  for (Index i = n - 1; i >= 0; --i) {
    const Truth<V> leads = squared(z(j, i)) >= least;
    leader = select(leads, z(j, i), leader), place = select(leads, constant<V>(i), place);
  }
  const V size = square_root(squared(leader)), scale = 1 / square_root(total);
  const V sign = how.keeps_sign ? select(leader.re < 0, -scale, scale) : scale;
  Truth<V> is_tied = second >= peak * (1 - kTie<R>);
  if (how.keeps_sign) {
    is_tied = is_paired && (is_tied || (leader.re != 0 && magnitude(leader.re) <= kTie<R> * size));
  }
  z.scale_row(j, 0, z.packs_for(n), conjugate(leader) * (sign / size));
  for (Index i = lowest(place), last = highest(place); i <= last; ++i) {
    z.set(j, i, {z(j, i).re, select(place == R(i), V{}, z(j, i).im)});
  }
  return {total >= kLeastSafeSquare<C> && total * 0 == 0, is_tied};
}

}  // namespace linwise::generic
