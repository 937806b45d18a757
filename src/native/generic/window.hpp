// The part of a Hessenberg matrix that the QR iteration works on next.
#pragma once

#include "generic/similarity.hpp"

namespace linwise::generic {

// The lowest block that has no zero under its diagonal, and is too large to be left.
template <class T, Number V>
struct Window {
  using R = Real<T>;
  // A real matrix keeps blocks of two rows.
  static constexpr Index kLeastRows = kIsComplex<T> ? 2 : 3;
  // After this many sweeps with no deflation, one takes a shift that breaks any symmetry.
  static constexpr R kPatience = 10;

  V top{}, bottom;        // Both are among its rows. With no window, top is the greater.
  V sweeps{};             // Since `bottom` last moved.
  Index first = 0, last;  // The least top and the greatest bottom of all lanes.

  explicit Window(Index n) : bottom(constant<V>(n - 1)), last(n - 1) {}

  Truth<V> is_open() const { return top < bottom; }
  Truth<V> shifts_by_bottom() const { return stalls_ == 2 * kPatience; }
  Truth<V> shifts_by_top() const { return stalls_ == kPatience; }

  // Returns whether any lane has a window, unless its iteration has failed.
  bool advance(const Similarity<T, V>& a) {
    const V before = bottom;
    Truth<V> is_looking = bottom > 0 && has_hope(a.n);
    top = constant<V>(a.n);
    for (Index k = last; k >= 0 && any(is_looking); --k) {
      const Truth<V> is_inside = is_looking && bottom >= R(k);
      const Truth<V> splits = k == 0 ? is_inside : deflate(a, k, is_inside);
      if (!any(splits)) continue;
      const Truth<V> is_found = splits && bottom >= R(k + kLeastRows - 1);
      top = select(is_found, constant<V>(k), top);
      bottom = select(splits && !is_found, constant<V>(k - 1), bottom);
      is_looking = is_looking && !is_found;
    }
    const V one = constant<V>(1);
    sweeps = select(bottom == before, sweeps + 1, one);
    stalls_ = select(bottom == before && stalls_ < 2 * kPatience, stalls_ + 1, one);
    first = lowest(top), last = highest(bottom);
    return any(is_open());
  }

  Truth<V> has_converged() const { return bottom <= 0; }

  // H(row + down, row + right), for each lane's own row.
  Entry<T, V> near(Rows<T, V> h, V row, Index down, Index right) const {
    Entry<T, V> entry{};
    const Index least = std::max({lowest(row), -down, -right});
    for (Index k = std::min(highest(row), last - std::max<Index>({down, right, 0})); k >= least;
         --k) {
      entry = select(row == R(k), h(k + down, k + right), entry);
    }
    return entry;
  }

 private:
  Truth<V> has_hope(Index n) const { return sweeps <= R(30 * std::max<Index>(n, 10)); }

  // Zeroes H(k, k - 1) where it is negligible, by the test of Ahues and Tisseur (1997).
  static Truth<V> deflate(const Similarity<T, V>& a, Index k, Truth<V> is_inside) {
    const Rows<T, V> h = a.h;
    const R least = kLeastSafeSquare<T> * R(a.n);
    const V below = modulus_ceiling(h(k, k - 1));
    V scale = modulus_ceiling(h(k - 1, k - 1)) + modulus_ceiling(h(k, k));
    if (any(scale == 0)) [[unlikely]] {
      const V beside =
          modulus_ceiling(h(k + 1, k)) + (k > 1 ? modulus_ceiling(h(k - 1, k - 2)) : V{});
      scale = select(scale == 0, beside, scale);
    }
    const Truth<V> is_small = is_inside && below <= larger(kEpsilon<T> * scale, constant<V>(least));
    if (!any(is_small && below != 0)) return is_small;
    const V above = modulus_ceiling(h(k - 1, k)), corner = modulus_ceiling(h(k, k));
    const V gap = modulus_ceiling(h(k - 1, k - 1) - h(k, k));
    const V off = larger(below, above), on = larger(corner, gap), share = 1 / (on + off);
    const V allowed = kEpsilon<T> * (smaller(corner, gap) * (on * share));
    const Truth<V> splits = is_small && (below <= least || smaller(below, above) * (off * share) <=
                                                               larger(allowed, constant<V>(least)));
    h.set(k, k - 1, select(splits, Entry<T, V>{}, h(k, k - 1)));
    return splits;
  }

  V stalls_{};  // `sweeps`, counted round from 1 to twice the patience.
};

}  // namespace linwise::generic
