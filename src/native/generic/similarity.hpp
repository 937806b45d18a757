// A square H on its way to Schur form, with A Z = Z H throughout.
//
// Its steps are LAPACK's, since they decide the order of the eigenvalues and the signs of the
// vectors. See signs.hpp.
#pragma once

#include "generic/rows.hpp"
#include "signs.hpp"

namespace linwise::generic {

// Where rounding decided a step, so that LAPACK may have taken another.
template <Number V>
struct Ties {
  bool minds_signs = false;      // They show in a real vector, and in any Schur vector.
  Truth<V> is_rounded{};         // Until a reflection or a rotation, every entry is exact.
  Truth<V> had_negative_zero{};  // What becomes of its sign depends on the order of a sum.
  Truth<V> in_step{};            // A shift, a sign, or the order of two values.
  Truth<V> in_cluster{};         // Values repeat, or an entry that splits the matrix is noise.
};

// Each row of H goes on with that row of Z^H, if Z is wanted, since a unitary step treats both
// alike. There is a spare row and column, so the last step of a sweep can be like the others.
template <class T, Number V>
struct Similarity {
  using R = Real<T>;
  using E = Entry<T, V>;

  Rows<T, V> h;
  Index n, packs;  // Those of a row of H.
  bool has_z;
  V size{};  // The largest entry, once it is balanced.
  Ties<V> ties{};

  static Index packs_a_row(Index n, bool has_z) {
    return has_z ? 2 * Rows<T, V>::packs_for(n) : Rows<T, V>::packs_for(n + 1);
  }
  Index end() const { return has_z ? 2 * packs : packs; }
  Rows<T, V> adjoint_of_z() const { return {h.data + packs, h.stride}; }
  V noise() const { return size * kTie<R>; }
};

// I - tau v v^H takes (alpha, tail) to (beta, 0), for v = (1, to_vector tail).
template <class T, Number V>
struct Reflection {
  Entry<T, V> tau, to_vector;
  V beta;

  // `tail` is the sum of squares. Where it is not needed it is the identity, and beta means
  // nothing.
  LINWISE_INLINE Reflection(Entry<T, V> alpha, V tail, Truth<V> is_needed, Ties<V>& ties) {
    using E = Entry<T, V>;
    const V re = real_part(alpha), norm = square_root(tail + squared(alpha));
    beta = with_sign_of(norm, -re);
    const E gap = alpha - from_real<E>(beta);
    tau = select(is_needed, gap * (-1 / beta), E{});
    if constexpr (kIsComplex<T>) {
      to_vector = select(is_needed, conjugate(gap) * (1 / squared(gap)), E{});
    } else {
      to_vector = select(is_needed, 1 / gap, E{});
    }
    const Truth<V> has_no_sign = is_needed && magnitude(re) <= kTie<Real<T>> * norm;
    if (ties.minds_signs && any(has_no_sign)) [[unlikely]] {
      ties.in_step |= has_no_sign && (re != 0 || ties.had_negative_zero);
    }
  }
};

// Multiplies entries whose squares would underflow, so that they do not.
template <class T, Number V>
LINWISE_INLINE V magnifier(Truth<V> is_faint) {
  return select(is_faint, constant<V>(sizeof(Real<T>) == 4 ? 0x1p100 : 0x1p600), constant<V>(1));
}

}  // namespace linwise::generic
