// Decides cheaply whether a matrix is too well conditioned for SciPy to warn about it. `Value` is a
// scalar, or a pack with one matrix in each lane.
//
// The comparison matrix gives an upper bound on the inverse's norm, which is certain but may be far
// too large (Higham, section 8.3). Hager's iteration gives a lower bound, nearly always within a
// factor of 3 (Hager, Condition estimates, 1984; Higham, section 15.3). LAPACK uses the same.
#pragma once

#include <cstdint>

#include "support/pack.hpp"
#include "support/sizes.hpp"

namespace linwise {

// SciPy warns above 1 / epsilon. The margin covers the difference between two estimates.
template <class T>
constexpr Real<T> kConditionLimit = 1 / (4 * kEpsilon<T>);

// Multiplies the row vector `weights` by the inverse of the triangle's comparison matrix, which
// bounds |inverse| entry by entry. From all ones, the largest weight bounds the inverse's 1-norm.
template <class Size, class Entry, class Weight>
LINWISE_INLINE void bound_inverse(Size n, Entry entry, bool lower, bool unit, Weight* weights) {
  repeat(n, 0, n, [&](Index step) {
    const Index i = lower ? n - 1 - step : step;
    if (!unit) weights[i] /= modulus_floor(entry(i, i));
    const Weight weight = weights[i];
    repeat(n, lower ? 0 : i + 1, lower ? i : Index{n},
           [&](Index j) { weights[j] += weight * modulus_ceiling(entry(i, j)); });
  });
}

// Hager's estimate of the inverse's 1-norm, tested against `limit`. `solve(x, adjoint)` applies
// the inverse in place. The start is irregular because a vector of ones is orthogonal to the null
// vectors of many matrices that people write down.
template <class R, class Value, class Norm, class Solve>
bool inverse_norm_is_below(Norm limit, Index n, Value* x, Solve solve) {
  // One solve from an irregular start understates the norm this much about once in 1e9 / n times.
  constexpr R kBeyondDoubt = 1e9;
  std::uint32_t state = 1;
  R start_norm = 0;
  for (Index i = 0; i < n; ++i) {
    state = state * 1664525 + 1013904223;
    const R entry = static_cast<R>(static_cast<std::int32_t>(state) / 2147483648.0);
    x[i] = Value{} + entry;
    start_norm += std::abs(entry);
  }
  // It seldom needs more than two rounds. LAPACK stops at five.
  for (int round = 0; round < 4; ++round) {
    solve(x, false);
    Norm total{};
    for (Index i = 0; i < n; ++i) {
      const Norm size = modulus_ceiling(x[i]);
      total += size;
      x[i] = select(size > 0, x[i] / size, Value{} + R{1});
    }
    if (round == 0) total /= start_norm;
    if (all(total * kBeyondDoubt < limit)) return true;
    if (!all(total < limit)) return false;
    solve(x, true);
    Norm peak{}, position{};
    for (Index i = 0; i < n; ++i) {
      const Norm size = modulus_ceiling(x[i]);
      if (!all(size < limit)) return false;
      position = size > peak ? Norm{} + R(i) : position;
      peak = larger(size, peak);
    }
    // The next round would start from the column at `position`, whose norm is at least `peak`.
    // A gain this small is within the margin of `kConditionLimit`.
    if (all(peak <= total * R(1.5))) break;
    for (Index i = 0; i < n; ++i) x[i] = select(position == R(i), Value{} + R{1}, Value{});
  }
  return true;
}

}  // namespace linwise
