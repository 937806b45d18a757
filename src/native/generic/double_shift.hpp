// A sweep of Francis's QR iteration on a real Hessenberg matrix (Golub and Van Loan, section
// 7.5), with the shifts of LAPACK's dlahqr.
#pragma once

#include "generic/window.hpp"

namespace linwise::generic {

// A conjugate pair, or one real shift twice.
template <Number V>
struct Shifts {
  V re, im;
};

template <std::floating_point R, Number V>
LINWISE_INLINE Shifts<V> shifts_for(Similarity<R, V>& a, const Window<R, V>& window) {
  const auto near = [&](V row, Index down, Index right) {
    return window.near(a.h, row, down, right);
  };
  V h11 = near(window.bottom, -1, -1), h12 = near(window.bottom, -1, 0);
  V h21 = near(window.bottom, 0, -1), h22 = near(window.bottom, 0, 0);
  const Truth<V> by_top = window.shifts_by_top(), is_ad_hoc = by_top || window.shifts_by_bottom();
  if (any(is_ad_hoc && window.is_open())) [[unlikely]] {
    const V middle = select(by_top, window.top + 1, window.bottom - 1);
    const V size = magnitude(near(middle, 0, -1)) + magnitude(near(middle, 1, 0));
    const V centre = R(0.75) * size + select(by_top, near(window.top, 0, 0), h22);
    h11 = select(is_ad_hoc, centre, h11), h12 = select(is_ad_hoc, R(-0.4375) * size, h12);
    h21 = select(is_ad_hoc, size, h21), h22 = select(is_ad_hoc, centre, h22);
  }
  const V size = magnitude(h11) + magnitude(h12) + magnitude(h21) + magnitude(h22);
  const V scale = 1 / size, half_gap = (h11 - h22) * scale / 2;
  const V square = half_gap * half_gap + (h12 * scale) * (h21 * scale);
  const V root = square_root(magnitude(square)) * size, mean = (h11 + h22) / 2;
  const Truth<V> are_real = square > 0;
  a.ties.in_step |=
      window.is_open() && are_real && magnitude(half_gap) <= kTie<R> && root > a.noise();
  // Of two real ones, the nearer to the corner.
  const V nearer = select(half_gap <= 0, mean + root, mean - root);
  return {select(are_real, nearer, mean), select(are_real, V{}, root)};
}

// The first column of (H - shift)(H - its conjugate), from the row at which the sweep starts.
template <Number V>
struct RealStart {
  V row, x, y, z;
};

// That is the lowest row above which the sweep would disturb nothing that matters.
template <std::floating_point R, Number V>
LINWISE_INLINE RealStart<V> start_of_sweep(Rows<R, V> h, const Window<R, V>& window,
                                           Shifts<V> shift) {
  RealStart<V> start{constant<V>(window.last), {}, {}, {}};
  Truth<V> is_looking = window.is_open();
  for (Index m = window.last - 2; any(is_looking); --m) {
    const V gap = h(m, m) - shift.re,
            scale = 1 / (magnitude(gap) + shift.im + magnitude(h(m + 1, m)));
    const V below = h(m + 1, m) * scale;
    const V x = below * h(m, m + 1) + gap * (gap * scale) + shift.im * (shift.im * scale);
    const V y = below * (h(m, m) + h(m + 1, m + 1) - shift.re - shift.re),
            z = below * h(m + 2, m + 1);
    Truth<V> starts = window.top == R(m);
    if (m > window.first) {
      const V around = magnitude(h(m - 1, m - 1)) + magnitude(h(m, m)) + magnitude(h(m + 1, m + 1));
      // Both sides may underflow to zero.
      starts = starts || magnitude(h(m, m - 1)) * (magnitude(y) + magnitude(z)) <
                             kEpsilon<R> * magnitude(x) * around;
    }
    starts = starts && is_looking && window.bottom >= R(m + 2);
    if (!any(starts)) continue;
    start = {select(starts, constant<V>(m), start.row), select(starts, x, start.x),
             select(starts, y, start.y), select(starts, z, start.z)};
    is_looking = is_looking && !starts;
  }
  return start;
}

template <std::floating_point R, Number V>
void sweep(Similarity<R, V>& a, const Window<R, V>& window) {
  const Rows<R, V> h = a.h;
  const RealStart<V> start = start_of_sweep(h, window, shifts_for(a, window));
  // Without Z, only the window need be kept right.
  const Index top = a.has_z ? 0 : window.first, last = window.last;
  const Index end = a.has_z ? a.end() : h.packs_for(last + 1);
  const V bottom = window.bottom;
  for (Index k = lowest(start.row); k < last; ++k) {
    const Truth<V> is_first = start.row == R(k);
    const V corner = k ? h(k, k - 1) : V{};
    V x = select(is_first, start.x, corner), scale = constant<V>(1);
    V y = select(is_first, start.y, k ? h(k + 1, k - 1) : V{});
    V z = select(is_first, start.z, k ? h(k + 2, k - 1) : V{});
    const Truth<V> is_needed = (y != 0 || z != 0) && bottom > R(k);
    if (!any(is_needed)) continue;
    if (const Truth<V> is_faint = is_needed && x * x + y * y + z * z < kLeastSafeSquare<R>;
        any(is_faint)) [[unlikely]] {
      const V factor = magnifier<R, V>(is_faint);
      x *= factor, y *= factor, z *= factor, scale = 1 / factor;
    }
    const Reflection<R, V> step(x, y * y + z * z, is_needed, a.ties);
    const V v1 = y * step.to_vector, v2 = z * step.to_vector;
    const V t0 = step.tau, t1 = t0 * v1, t2 = t0 * v2;
    Reals<R>*first = h.row(k), *second = h.row(k + 1), *third = h.row(k + 2);
    for (Index p = h.pack_of_column(k); p < end; ++p) {
      const Reals<R> sum = first[p] + v1 * second[p] + v2 * third[p];
      first[p] -= sum * t0, second[p] -= sum * t1, third[p] -= sum * t2;
    }
    if (k) {
      h.set(k, k - 1, select(is_needed && !is_first, step.beta * scale, corner * (1 - t0)));
      h.set(k + 1, k - 1, V{}), h.set(k + 2, k - 1, V{});
    }
    // The next step waits only for the lowest rows.
    for (Index i = std::min(k + 3, last); i >= top; --i) {
      const V left = h(i, k), middle = h(i, k + 1), right = h(i, k + 2);
      const V sum = left + v1 * middle + v2 * right;
      h.set(i, k, left - sum * t0), h.set(i, k + 1, middle - sum * t1);
      h.set(i, k + 2, right - sum * t2);
    }
  }
}

}  // namespace linwise::generic
