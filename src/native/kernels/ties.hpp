// Finds the factorisations in which rounding decided a sign, or the order of two rows or columns.
//
// A reflection takes alpha over a tail to beta, of the opposite sign to alpha's real part, and
// LAPACK makes none if the tail and alpha's imaginary part are zero. So the sign jumps where
// Re tau = 1 + |Re alpha| / |beta| is 1 or 2, and another order of sums may land on the other side.
#pragma once

#include "signs.hpp"
#include "support/exponents.hpp"
#include "support/matrix.hpp"
#include "support/pack.hpp"
#include "support/scratch.hpp"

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

// For a diagonal and the entries beside it, in numbers or lanes. It is never zero.
template <class R, class V>
V noise_of(Index n, const V* d, const V* e) {
  V peak = magnitude(d[n - 1]);
  for (Index i = 0; i + 1 < n; ++i) peak = larger(larger(magnitude(d[i]), magnitude(e[i])), peak);
  return peak * kTie<R> + std::numeric_limits<R>::min();
}

// Follows one matrix's reflections, in numbers or lanes, when they lead to vectors. Each method
// returns whether there has been a tie so far.
template <class V, class R>
class TiedReflections {
 public:
  using Truth = decltype(V{} < V{});

  // The matrix is exact until the first reflection, unless it was computed.
  explicit TiedReflections(bool is_exact = true) : is_rounded_(V{} < V{} + R(!is_exact)) {}

  template <class Tau, class Entry>
  Truth in_triangle(Index rows, Index cols, const Tau* taus, Matrix<Entry> r, V noise) {
    for (Index k = 0; k < cols; ++k) add(taus[k], parts(r(k, k)).first, rows - k, noise);
    follows_qr_ = true;
    return is_tied_;
  }

  template <class Tau>
  Truth in_tridiagonal(Index n, const Tau* taus, const V* e, V noise) {
    for (Index k = 0; k + 1 < n; ++k) add(taus[k], e[k], n - k - 1, noise);
    return is_tied_;
  }

  template <class Tau>
  Truth in_bidiagonal(Index rows, Index n, const Tau* lefts, const Tau* rights, const V* d,
                      const V* e, V noise) {
    for (Index k = 0; k < n; ++k) {
      // A triangle's first pivot has been judged already.
      if (k > 0 || !follows_qr_) add(lefts[k], d[k], rows - k, noise);
      if (k + 1 < n) add(rights[k], e[k], n - k - 1, noise);
    }
    return is_tied_;
  }

 private:
  template <class Number>
  static std::pair<V, V> parts(Number x) {
    if constexpr (std::is_same_v<V, double>) {
      return {std::real(x), std::imag(x)};
    } else {
      return {real_part(x), imaginary_part(x)};
    }
  }

  template <class Tau>
  void add(Tau tau, V beta, Index length, V noise) {
    const auto [t, imaginary] = parts(tau);
    const V size = magnitude(beta), rest_squared = t * (2 - t) - 8 * kEpsilon<R>;
    const Truth has_no_head = magnitude(1 - t) * size < noise;
    const Truth has_no_rest = rest_squared * size * size < noise * noise;
    // One entry's rest is its imaginary part, which stays exactly zero while every step is real.
    is_tied_ |=
        is_rounded_ & (has_no_head | (length > 1 ? has_no_rest : has_no_rest & is_complex_));
    is_rounded_ |= t != 0;
    is_complex_ |= imaginary != 0;
  }

  Truth is_rounded_, is_complex_{}, is_tied_{};
  bool follows_qr_ = false;
};

// A zero that reflections have passed over gives the next one its sign. +0 stays as it is, but the
// order of each sum decides what becomes of -0. Last bits change neither, so that counts at any
// size.
template <class T>
bool may_pivot_on_negative_zero(Matrix<T> a, std::span<const T> later_taus) {
  if (std::ranges::none_of(later_taus, [](T tau) { return std::real(tau) == 1; })) return false;
  if (a.prefers_columns()) a = a.t();
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.cols; ++j) {
      if (std::real(a(i, j)) == 0 && std::signbit(std::real(a(i, j)))) return true;
    }
  }
  return false;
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

// Whether an entry that LU passed over was as large as its pivot. The first column is exact.
// `factors` has contiguous rows.
template <class T>
bool has_tied_pivot(Matrix<T> factors) {
  const Index rank = std::min(factors.rows, factors.cols);
  const Scratch<T> units(rank);
  for (Index j = 0; j < rank; ++j) units[j] = factors(j, j) / magnitude(factors(j, j));
  Real<T> peak = 0;
  for (Index i = 2; i < factors.rows; ++i) {
    const T* const row = factors.at(i, 0);
    const Index end = std::min(i, rank);
#pragma omp simd reduction(max : peak)
    for (Index j = 1; j < end; ++j) peak = larger(magnitude(times(row[j], units[j])), peak);
  }
  return peak > 1 - 64 * kEpsilon<T>;
}

}  // namespace linwise
