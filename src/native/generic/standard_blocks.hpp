// The blocks of two rows that the real QR iteration leaves. As in LAPACK's dlanv2, one with real
// eigenvalues becomes a triangle, and any other gets equal diagonal entries (Bai and Demmel, 1993).
#pragma once

#include "generic/similarity.hpp"

namespace linwise::generic {

// [a, b; c, d], after the similarity by [cosine, -sine; sine, cosine].
template <std::floating_point R, Number V>
struct Block {
  V a, b, c, d;
  V cosine = constant<V>(1), sine{};

  void standardise(Ties<V>& ties, V noise) {
    const Truth<V> is_lower = b == 0 && c != 0;
    const Truth<V> is_full = b != 0 && c != 0 && (a != d || has_sign_bit(b) == has_sign_bit(c));
    const V half_gap = (a - d) / 2, off = larger(magnitude(b), magnitude(c));
    const V scale = larger(magnitude(half_gap), off), inverse = 1 / scale;
    const V square = half_gap * inverse * half_gap + b * inverse * c;
    const Truth<V> is_split = is_full && square >= 4 * kEpsilon<R>;
    const Truth<V> is_level =
        magnitude(half_gap) <= kTie<R> * scale && ties.is_rounded && scale > noise;
    ties.in_step |= is_level && c != 0 && has_sign_bit(b) == has_sign_bit(c);
    // Any rotation leaves a multiple of a rotation as it is.
    if (ties.minds_signs) {
      ties.in_step |=
          c != 0 && ties.is_rounded && scale > noise && magnitude(b + c) <= kTie<R> * scale;
    }
    if (any(is_split)) {
      const V z = half_gap + with_sign_of(square_root(scale) * square_root(square), half_gap);
      const V ratio = 1 / length(c, z);
      become(is_split, {d + z, b - c, V{}, d - b / z * c}, z * ratio, c * ratio);
    }
    if (const Truth<V> is_close = is_full && !is_split; any(is_close)) {
      equalise_diagonal(is_close);
      split_if_real(is_close && b != 0 && c != 0 && has_sign_bit(b) == has_sign_bit(c));
    }
    become(is_lower || (b == 0 && c != 0), {d, -c, V{}, a}, V{}, constant<V>(1));
  }

 private:
  static V length(V x, V y) {
    const V large = larger(magnitude(x), magnitude(y));
    return large * square_root(1 + squared(smaller(magnitude(x), magnitude(y)) / large));
  }

  // By one more rotation.
  void become(Truth<V> where, const Block& next, V next_cosine, V next_sine) {
    a = select(where, next.a, a), b = select(where, next.b, b);
    c = select(where, next.c, c), d = select(where, next.d, d);
    const V before = cosine;
    cosine = select(where, before * next_cosine - sine * next_sine, cosine);
    sine = select(where, before * next_sine + sine * next_cosine, sine);
  }

  void equalise_diagonal(Truth<V> where) {
    const V sum = b + c, norm = length(sum, a - d);
    const V cs = square_root((1 + magnitude(sum) / norm) / 2);
    const V sn = (d - a) / 2 / (norm * cs) * with_sign_of(constant<V>(1), sum);
    const V aa = a * cs + b * sn, bb = b * cs - a * sn, cc = c * cs + d * sn, dd = d * cs - c * sn;
    const V mean = ((aa * cs + cc * sn) + (dd * cs - bb * sn)) / 2;
    become(where, {mean, bb * cs + dd * sn, cc * cs - aa * sn, mean}, cs, sn);
  }

  // The diagonal entries are equal.
  void split_if_real(Truth<V> where) {
    if (!any(where)) return;
    const V above = square_root(magnitude(b)), below = square_root(magnitude(c));
    const V root = with_sign_of(above * below, c), ratio = 1 / square_root(magnitude(b + c));
    become(where, {a + root, b - c, V{}, a - root}, above * ratio, below * ratio);
  }
};

template <std::floating_point R, Number V>
void standardise_blocks(Similarity<R, V>& a) {
  const Rows<R, V> h = a.h;
  for (Index k = 0; k + 1 < a.n; ++k) {
    if (!any(h(k + 1, k) != 0)) continue;
    Block<R, V> block{h(k, k), h(k, k + 1), h(k + 1, k), h(k + 1, k + 1)};
    block.standardise(a.ties, a.noise());
    const V c = block.cosine, s = block.sine;
    Reals<R>*first = h.row(k), *second = h.row(k + 1);
    for (Index p = h.pack_of_column(k); a.has_z && p < a.end(); ++p) {
      const Reals<R> upper = first[p], lower = second[p];
      first[p] = c * upper + s * lower, second[p] = c * lower - s * upper;
    }
    for (Index i = 0; a.has_z && i < k; ++i) {
      const V left = h(i, k), right = h(i, k + 1);
      h.set(i, k, c * left + s * right), h.set(i, k + 1, c * right - s * left);
    }
    h.set(k, k, block.a), h.set(k, k + 1, block.b);
    h.set(k + 1, k, block.c), h.set(k + 1, k + 1, block.d);
  }
}

}  // namespace linwise::generic
