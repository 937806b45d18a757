// The arithmetic of Householder QR on panels.
#pragma once

#include <span>

#include "support/pack.hpp"

namespace linwise {

// The adjoint of I - tau v v^H takes a column to beta over zeros. v is 1 over the rest of the
// column times `to_vector`.
template <class T>
struct Reflector {
  Real<T> beta;
  T tau, to_vector;
};

// For a column that starts with alpha, and whose rest has the squared norm `tail`.
template <class T>
LINWISE_INLINE Reflector<T> reflector(T alpha, Real<T> tail) {
  const Real<T> beta = -std::copysign(std::sqrt(squared(alpha) + tail), std::real(alpha));
  const T gap = alpha - beta;
  if constexpr (kIsComplex<T>) return {beta, -gap / beta, std::conj(gap) / squared(gap)};
  return {beta, -gap / beta, T{1} / std::real(gap)};
}

// For a matrix scaled to kCeiling, in which a tail too small to square is far below rounding error.
template <class T>
LINWISE_INLINE Reflector<T> reflector_or_none(T alpha, Real<T> tail) {
  constexpr Real<T> kFloor = 1 / (kCeiling<T> * kCeiling<T>);
  if (tail >= kFloor) return reflector(alpha, tail);
  if (tail == 0 && std::imag(alpha) == 0) return {std::real(alpha), T{}, T{}};
  Reflector<T> phase_only =
      squared(alpha) >= kFloor ? reflector(alpha, Real<T>{0}) : Reflector<T>{};
  phase_only.to_vector = 0;
  return phase_only;
}

// As many panels as are reflected together, with their sums in registers.
template <class T>
constexpr Index kStripPanels = kIsComplex<T> && kRegisters < 32 ? 2 : 3;

// As many columns as a pack has lanes, stored as one pack for each row, and what is needed to apply
// their reflections I - tau v v^H together.
template <class T>
struct Panel {
  static constexpr Index kWidth = kPackLanes<T>;

  Pack<T>* rows;
  Index height;
  Index top;                 // The number of its first column, and so of its diagonal's first row.
  Index reflections;         // Those made so far.
  bool has_faint_pivot;      // One that was not zero, but less than rounding error of its column.
  Reals<T> scales;           // Each column is held divided by its scale.
  Pack<T> head[kWidth];      // The rows from `top` of each v, with their ones and zeros.
  Pack<T> overlaps[kWidth];  // Lane l of overlaps[j] is v_j^H v_l, for l < j.
  Pack<T> taus;

  // Makes this many more reflections, and applies each to the columns on its right.
  void factor(Index count);

  // Takes the reflections that its rows hold already.
  void adopt(std::span<const T> taus);

  // Applies to other panels' rows the adjoint of its reflections' product, or that product.
  void reduce(std::span<Pack<T>* const> targets) const;
  void restore(std::span<Pack<T>* const> targets) const;
  void reduce_by_latest(std::span<Pack<T>* const> targets) const;

  // Of each column times its factor, from that row down.
  Reals<T> squared_norms(Index first, Reals<T> factors) const;
};

}  // namespace linwise
