// Finds the QR factorisations in which rounding decided a sign, or the order of two columns.
//
// A reflection takes alpha over a tail to beta, of the opposite sign to alpha's real part, and
// LAPACK makes none if the tail and alpha's imaginary part are zero. So the sign jumps where
// Re tau = 1 + |Re alpha| / |beta| is 1 or 2, and another order of sums may land on the other side.
#pragma once

#include "support/exponents.hpp"
#include "support/matrix.hpp"
#include "support/pack.hpp"

namespace linwise {

// For numbers or lanes: r(i, j) is an entry of R and tau(k) a reflection's. `noise` is the relative
// error that a column may have gathered.
template <class T, class Triangle, class Taus>
auto has_tied_sign(Index rows, Index cols, Triangle r, Taus tau, Real<T> noise) {
  const auto real_of = [](auto x) {
    if constexpr (std::is_same_v<decltype(x), T>) {
      return std::real(x);
    } else {
      return real_part(x);
    }
  };
  // Until the first reflection every entry is exact. The last row of a real matrix gets none.
  auto is_rounded = real_of(tau(0)) != 0, is_tied = is_rounded != is_rounded;
  for (Index k = 1; k < std::min(rows - !kIsComplex<T>, cols); ++k) {
    const auto size = modulus_ceiling(r(k, k)), t = real_of(tau(k));
    auto peak = size;
    for (Index i = 0; i < k; ++i) {
      const auto entry = modulus_ceiling(r(i, k));
      peak = entry > peak ? entry : peak;
    }
    const auto error = noise * peak / size;
    is_tied |= is_rounded & ((t - 1 <= error) | (2 - t <= noise + error * error) | (size == 0));
    is_rounded |= t != 0;
  }
  return is_tied;
}

// Whether a column that pivoting passed over was as long as the one that it took.
template <class T, class Triangle>
auto has_tied_columns(Index rows, Index cols, Triangle r, Real<T> noise) {
  const auto largest = modulus_ceiling(r(0, 0));
  auto is_tied = largest == 0;
  for (Index j = 1; j < cols; ++j) {
    // Relative to the largest, so that none overflows.
    std::remove_const_t<decltype(largest)> squares{};
    for (Index k = std::min(j, rows - 1); k >= 0; --k) {
      squares += squared(r(k, j) * (1 / largest));
      // LAPACK updates squared norms by subtraction, so its error is relative to the first ones.
      if (k < j) is_tied |= squares + noise >= squared(r(k, k) * (1 / largest));
    }
  }
  return is_tied;
}

}  // namespace linwise
