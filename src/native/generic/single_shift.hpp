// A sweep of the QR iteration on a complex Hessenberg matrix, with Wilkinson's shift. As in
// LAPACK's zlahqr the subdiagonal is kept real, which saves work and settles the vectors' phases.
#pragma once

#include "generic/window.hpp"

namespace linwise::generic {

template <class R, Number V>
LINWISE_INLINE Split<V> shift_for(Similarity<std::complex<R>, V>& a,
                                  const Window<std::complex<R>, V>& window) {
  const auto near = [&](V row, Index down, Index right) {
    return window.near(a.h, row, down, right);
  };
  const Split<V> corner = near(window.bottom, 0, 0);
  const V below = near(window.bottom, 0, -1).re;
  const Split<V> product = near(window.bottom, -1, 0) * below;
  const Split<V> half_gap = (near(window.bottom, -1, -1) - corner) * constant<V>(0.5);
  const V size = squared(half_gap) + modulus_ceiling(product);
  const Split<V> square = (half_gap * half_gap + product) * (1 / size);
  const V large = square_root((square_root(squared(square)) + magnitude(square.re)) / 2);
  const V small = select(large > 0, square.im / (2 * large), V{});
  const Split<V> root =
      select(square.re >= 0, Split<V>{large, small}, Split<V>{small, large}) * square_root(size);
  const V agreement = half_gap.re * root.re + half_gap.im * root.im;
  const Split<V> sum = select(agreement < 0, half_gap - root, half_gap + root);
  const Split<V> nearer = corner - product * (conjugate(sum) * (1 / squared(sum)));
  const Truth<V> is_coupled = modulus_ceiling(product) >= kLeastSafeSquare<R>;
  // A real matrix's conjugate pair ties, and the signs of zeros would decide.
  a.ties.in_step |= window.is_open() && is_coupled && magnitude(agreement) <= kTie<R> * size &&
                    size > squared(a.noise());
  Split<V> shift = select(is_coupled, nearer, corner);

  const Truth<V> by_top = window.shifts_by_top(), is_ad_hoc = by_top || window.shifts_by_bottom();
  if (any(is_ad_hoc && window.is_open())) [[unlikely]] {
    Split<V> ad_hoc = select(by_top, near(window.top, 0, 0), corner);
    ad_hoc.re += R(0.75) * magnitude(select(by_top, near(window.top, 1, 0).re, below));
    shift = select(is_ad_hoc, ad_hoc, shift);
  }
  return shift;
}

// The lowest row above which the sweep would disturb nothing that matters.
template <class R, Number V>
LINWISE_INLINE V start_of_sweep(Rows<std::complex<R>, V> h,
                                const Window<std::complex<R>, V>& window, Split<V> shift) {
  V start = smaller(window.top, constant<V>(window.last));
  for (Index m = window.first + 1; m < window.last; ++m) {
    const V around = modulus_ceiling(h(m, m)) + modulus_ceiling(h(m + 1, m + 1));
    // Both sides may underflow to zero.
    const Truth<V> may_start = magnitude(h(m, m - 1).re * h(m + 1, m).re) <
                               kEpsilon<R> * modulus_ceiling(h(m, m) - shift) * around;
    start = select(may_start && window.top < R(m) && window.bottom > R(m), constant<V>(m), start);
  }
  return start;
}

// Multiplies column j by a phase, and row j by its conjugate. There may be a bulge.
template <class R, Number V>
void turn(const Similarity<std::complex<R>, V>& a, Index j, Split<V> phase) {
  const auto h = a.h;
  const Split<V> diagonal = h(j, j);
  h.scale_row(j, h.pack_of_column(std::max<Index>(j - 2, 0)), a.end(), conjugate(phase));
  for (Index i = 0; i < std::min(j + 3, a.n); ++i) h.set(i, j, h(i, j) * phase);
  h.set(j, j, diagonal);
}

// 1 where it is not wanted.
template <class R, Number V>
LINWISE_INLINE Split<V> phase_of(Split<V> z, Truth<V> is_wanted) {
  z = z * magnifier<R, V>(squared(z) < kLeastSafeSquare<R>);
  return select(is_wanted, z * (1 / square_root(squared(z))), Split<V>{constant<V>(1), V{}});
}

template <class R, Number V>
void sweep(Similarity<std::complex<R>, V>& a, const Window<std::complex<R>, V>& window) {
  using T = std::complex<R>;
  const Rows<T, V> h = a.h;
  const Split<V> shift = shift_for(a, window);
  const V start = start_of_sweep(h, window, shift), bottom = window.bottom;
  // Without Z, only the window need be kept right.
  const Index top = a.has_z ? 0 : window.first, last = window.last;
  const Index end = a.has_z ? a.end() : h.packs_for(last + 1);
  for (Index k = lowest(start); k < last; ++k) {
    const Truth<V> is_first = start == R(k);
    const Split<V> corner = k ? h(k, k - 1) : Split<V>{};
    Split<V> x = select(is_first, h(k, k) - shift, corner);
    V y = select(is_first, h(k + 1, k).re, k ? h(k + 1, k - 1).re : V{}), scale = constant<V>(1);
    const Truth<V> is_needed = (y != 0 || x.im != 0) && start <= R(k) && bottom > R(k);
    if (!any(is_needed)) continue;
    if (const Truth<V> is_faint = is_needed && squared(x) + y * y < kLeastSafeSquare<R>;
        any(is_faint)) [[unlikely]] {
      const V factor = magnifier<R, V>(is_faint);
      x = x * factor, y *= factor, scale = 1 / factor;
    }
    const Reflection<T, V> step(x, y * y, is_needed, a.ties);
    const Split<V> v = step.to_vector * y, tau = step.tau;
    const V cross = (tau * v).re;  // It has no imaginary part.
    const Pack<T> all_v = h.spread(v), all_tau = h.spread(conjugate(tau));
    Pack<T>*first = h.row(k), *second = h.row(k + 1);
    for (Index p = h.pack_of_column(k); p < end; ++p) {
      const Pack<T> sum = plus_product(second[p] * h.spread(cross), all_tau, first[p]);
      first[p] = first[p] - sum, second[p] = minus_product(second[p], sum, all_v);
    }
    // The next step waits only for the lowest rows.
    for (Index i = std::min(k + 2, last); i >= top; --i) {
      const Split<V> left = h(i, k), right = h(i, k + 1);
      const Split<V> sum = plus_product(right * cross, tau, left);
      h.set(i, k, left - sum), h.set(i, k + 1, minus_product(right, sum, conjugate(v)));
    }
    // A start below the top gives `corner` a phase, which the rows below must then share.
    if (const Truth<V> is_turned = is_first && is_needed && window.top < R(k); any(is_turned)) {
      const Split<V> phase = Split<V>{1 - tau.re, tau.im};
      for (Index j = k; j <= last; ++j) {
        if (j != k + 1) turn(a, j, phase_of<R>(phase, is_turned && bottom >= R(j)));
      }
    }
    if (k) {
      h.set(k, k - 1, select(is_needed && !is_first, Split<V>{step.beta * scale, V{}}, corner));
      h.set(k + 1, k - 1, Split<V>{});
    }
  }
  for (Index i = std::max<Index>(lowest(bottom), 1); i <= last; ++i) {
    const Truth<V> is_complex = window.is_open() && bottom == R(i) && h(i, i - 1).im != 0;
    if (!any(is_complex)) continue;
    turn(a, i, phase_of<R>(h(i, i - 1), is_complex));
    h.set(i, i - 1, {h(i, i - 1).re, select(is_complex, V{}, h(i, i - 1).im)});
  }
}

}  // namespace linwise::generic
