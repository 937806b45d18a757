// Balancing, as in LAPACK's gebal: Parlett and Reinsch (1969), with the 2-norms of James, Langou
// and Lowery (2014). Exchanges and powers of two round nothing.
#pragma once

#include "generic/similarity.hpp"

namespace linwise::generic {

// The rows that hold no eigenvalue on their own.
struct Coupled {
  Index first, end;
};

// Whether row i, or column i, has only zeros beside its diagonal entry.
template <class T, Number V>
Truth<V> is_isolated(Rows<T, V> h, Coupled rows, Index i, bool is_row) {
  Truth<V> is_clear = V{} == V{};
  for (Index j = rows.first; j < rows.end && any(is_clear); ++j) {
    if (j != i) is_clear = is_clear && modulus_ceiling(is_row ? h(i, j) : h(j, i)) == 0;
  }
  return is_clear;
}

// Moves such rows to the bottom, and then such columns to the left. Lanes would each go their own
// way, so this takes one matrix.
template <class T>
Coupled isolate_eigenvalues(const Similarity<T, Real<T>>& a) {
  Coupled rows{0, a.n};
  const auto exchange = [&](Index i, Index j) {
    if (i == j) return;
    std::swap_ranges(a.h.row(i), a.h.row(i) + a.end(), a.h.row(j));
    for (Index k = 0; k < a.n; ++k) {
      const auto entry = a.h(k, i);
      a.h.set(k, i, a.h(k, j));
      a.h.set(k, j, entry);
    }
  };
  for (Index before = -1; before != rows.end;) {
    before = rows.end;
    for (Index i = before - 1; i >= 0; --i) {
      if (is_isolated(a.h, rows, i, true)) exchange(i, --rows.end);
    }
  }
  for (Index before = -1; before != rows.first;) {
    before = rows.first;
    for (Index j = before; j < rows.end; ++j) {
      if (is_isolated(a.h, rows, j, false)) exchange(j, rows.first++);
    }
  }
  return rows;
}

// Brings the norms of each row and its column together. Fails where a norm cannot be trusted.
template <class T, Number V>
Truth<V> equalise_norms(const Similarity<T, V>& a, Coupled rows) {
  using R = Real<T>;
  const Rows<T, V> h = a.h;
  Truth<V> is_sound = V{} == V{};
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (Index i = rows.first; i < rows.end; ++i) {
      V c{}, r{};
      for (Index j = rows.first; j < rows.end; ++j) c += squared(h(j, i)), r += squared(h(i, j));
      is_sound =
          is_sound && c >= kLeastSafeSquare<T> && r >= kLeastSafeSquare<T> && (c + r) * 0 == 0;
      if (!any(is_sound && (4 * c < r || c >= 4 * r))) continue;
      c = square_root(c), r = square_root(r);
      const V before = c + r, one = constant<V>(1);
      V factor = one;
      for (Truth<V> up, down;
           up = is_sound && 2 * c < r, down = is_sound && c >= 2 * r, any(up || down);) {
        const V step = select(up, 2 * one, select(down, one / 2, one));
        factor *= step, c *= step, r /= step;
      }
      factor = select(c + r < R(0.95) * before, factor, one);
      if (all(factor == 1)) continue;
      has_changed = true;
      h.scale_row(i, 0, a.packs, 1 / factor);
      h.scale_row(i, a.packs, a.end(), factor);
      for (Index j = 0; j < a.n; ++j) h.set(j, i, h(j, i) * factor);
    }
  }
  return is_sound;
}

}  // namespace linwise::generic
