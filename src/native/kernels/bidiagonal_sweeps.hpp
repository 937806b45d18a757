// One step of the implicit QR iteration on a bidiagonal matrix (Demmel and Kahan, Accurate singular
// values of bidiagonal matrices, 1990), in the arithmetic of R.
#pragma once

#include <cmath>

#include "support/exponents.hpp"

namespace linwise {

// Takes (f, g) to (length, 0). As in LAPACK from 3.10, the cosine is not negative.
template <class R>
struct Givens {
  R cosine, sine, length;

  LINWISE_INLINE Givens(R f, R g) {
    const R squares = f * f + g * g;
    if (squares > kLeastSafeSquare<R>) [[likely]] {
      length = std::sqrt(squares);
    } else if ((length = std::hypot(f, g)) < std::numeric_limits<R>::min()) {
      cosine = 1, sine = 0, length = f;
      return;
    }
    const R sign = std::copysign(R{1}, f + 0);  // The sum is never -0.
    cosine = std::abs(f) / length;
    sine = sign * g / length;
    length *= sign;
  }
};

// The diagonal d(0) to d(count) with e above it. With a step of -1 it is read from the bottom up,
// which transposes it too.
template <class R>
struct BidiagonalBlock {
  double *diagonal, *above;
  Index count, step = 1;

  R d(Index i) const { return R(diagonal[i * step]); }
  R e(Index i) const { return R(above[i * step]); }
  void set_d(Index i, R value) const { diagonal[i * step] = value; }
  void set_e(Index i, R value) const { above[i * step] = value; }

  // The smaller singular value of its last two rows.
  R shift() const {
    const R f = std::abs(d(count - 1)), g = e(count - 1), h = std::abs(d(count));
    const R twice_larger = Givens<R>(f + h, g).length + Givens<R>(std::abs(f - h), g).length;
    return 2 * f * (h / twice_larger);
  }

  // Both call record(i, left, right) for each pair of rotations.
  template <class Record>
  LINWISE_INLINE void sweep(R shift, Record record) const {
    R f = (std::abs(d(0)) - shift) * (std::copysign(R{1}, d(0)) + shift / d(0)), g = e(0);
    R own = d(0), beside = e(0);
    for (Index i = 0; i < count; ++i) {
      const Givens<R> right(f, g);
      if (i > 0) set_e(i - 1, right.length);
      // Its direction does not depend on the first rotation's length, so it need not wait for that.
      const R x = f * own + g * beside, y = g * d(i + 1);
      const bool is_early = x * x + y * y > kLeastSafeSquare<R>;
      const Givens<R> left =
          is_early ? Givens<R>(x, y)
                   : Givens<R>(right.cosine * own + right.sine * beside, right.sine * d(i + 1));
      const R upper = right.cosine * beside - right.sine * own;
      const R lower = right.cosine * d(i + 1), next = i + 1 < count ? e(i + 1) : 0;
      set_d(i, is_early ? left.length / right.length : left.length);
      f = left.cosine * upper + left.sine * lower;
      g = left.sine * next;
      own = left.cosine * lower - left.sine * upper;
      beside = left.cosine * next;
      record(i, left, right);
    }
    set_e(count - 1, f);
    set_d(count, own);
  }

  // It subtracts nothing, so every entry keeps its relative accuracy.
  template <class Record>
  LINWISE_INLINE void sweep_without_shift(Record record) const {
    Givens<R> right(1, 0), left(1, 0);
    for (Index i = 0; i < count; ++i) {
      right = Givens<R>(d(i) * right.cosine, e(i));
      if (i > 0) set_e(i - 1, left.sine * right.length);
      left = Givens<R>(left.cosine * right.length, d(i + 1) * right.sine);
      set_d(i, left.length);
      record(i, left, right);
    }
    const R last = d(count) * right.cosine;
    set_e(count - 1, last * left.sine);
    set_d(count, last * left.cosine);
  }

  // Moves e to the other side of the diagonal, and calls record(i, rotation) for each step.
  template <class Record>
  void change_sides(Record record) const {
    for (Index i = 0; i < count; ++i) {
      const Givens<R> rotation(d(i), e(i));
      set_d(i, rotation.length);
      set_e(i, rotation.sine * d(i + 1));
      set_d(i + 1, d(i + 1) * rotation.cosine);
      record(i, rotation);
    }
  }
};

}  // namespace linwise
