// The matrix exponential: a Taylor polynomial of A / 2^s, squared s times.
//
// The polynomial is summed in powers of A^4 (Paterson and Stockmeyer, 1973), so there is nothing to
// solve. Its degree and s keep the backward error of truncation under the unit roundoff, by the
// norms of A's powers and not of A alone (Al-Mohy and Higham, 2009). The squarings carry
// exp(A) - I for as long as they can, so a block that is far smaller than the rest loses nothing to
// a large s. A triangle's diagonal is set from the scalar exponential at every step.
//
// An entry that only a path of d steps reaches is zero in every power below the d-th. It is lost in
// the norm, but a Markov chain's likelihood takes its logarithm, so the degree covers such paths.
#pragma once

#include "generic/numbers.hpp"
#include "generic/paths.hpp"
#include "support/scratch.hpp"

namespace linwise::generic {

// Matrices are dense arrays of V, with an entry's parts side by side. multiply(c, a, b) takes them.
template <class T, Number V, class Multiply>
class Exponential {
  using R = Real<T>;
  static constexpr Index kPowers = 4, kStep = kParts<T>, kWidth = sizeof(V) / sizeof(R);
  // A higher degree would cost more than a squaring, and lose more to cancellation.
  static constexpr Index kMostGroups = sizeof(R) == 4 ? 3 : 5;

 public:
  Exponential(Index n, Multiply multiply)
      : n_(n),
        line_(n * kStep),
        size_(n * line_),
        stride_(round_up(size_, 64 / sizeof(R) / kWidth)),
        memory_((kPowers + 2) * stride_ + line_),
        multiply_(multiply) {}

  V* operand() const { return memory_.data(); }
  V* result() const { return sum_; }

  // Returns where the result is finite.
  Truth<V> run() {
    sum_ = power(kPowers + 1), product_ = power(kPowers + 2), ones_ = power(kPowers + 3);
    multiply_(power(2), power(1), power(1));
    multiply_(power(3), power(2), power(1));
    multiply_(power(4), power(2), power(2));
    const Truth<V> is_in_range = choose_degree_and_scale();
    sum_series();
    std::fill_n(ones_, line_, constant<V>(1));
    const Truth<V> is_triangle = is_triangular();
    for (;; scale_ = smaller(2 * scale_, constant<V>(1))) {
      if (any(is_triangle)) set_diagonal(is_triangle);
      if (all(scale_ == 1)) break;
      square(scale_ < 1);
    }
    for (Index i = 0; i < n_; ++i) diagonal(sum_, i) += ones_[i * kStep];
    return is_in_range && sum_over(sum_, [](auto x) { return x * 0; }) == 0;
  }

 private:
  V* power(Index k) const { return memory_.data() + (k - 1) * stride_; }
  V& diagonal(V* a, Index i) const { return a[i * (line_ + kStep)]; }

  template <class Term>
  V sum_over(const V* a, Term term) const {
    Reals<T> totals[2] = {};
    const R* parts = reinterpret_cast<const R*>(a);
    const Index count = size_ * kWidth, width = kLanes<R>;
    for (Index i = 0; i < count; i += width) {
      totals[0] = std::exchange(
          totals[1], totals[0] + term(load_first(parts + i, std::min(width, count - i))));
    }
    if constexpr (Vector<V>) {
      return totals[0] + totals[1];
    } else {
      return sum(totals[0] + totals[1]);
    }
  }

  // The leading terms of the backward error, over ||A||, for a degree of 4 times `groups`.
  static V truncation_error(const V* norms, V scale, Index groups) {
    const V fourth = norms[3] * squared(squared(scale));
    const V later = scale * (norms[1] + scale * (norms[2] / 2 + scale * norms[3] / 6));
    V error = (1 + later / norms[0]) * kCoefficients[kPowers * groups + 1];
    for (Index group = 0; group < groups; ++group) error *= fourth;
    return error;
  }

  Truth<V> choose_degree_and_scale() {
    V norms[kPowers], poisons{};
    for (Index k = 0; k < kPowers; ++k) {
      const V squares = sum_over(power(k + 1), [](auto x) { return x * x; });
      norms[k] = square_root(k ? squares : squares + std::numeric_limits<R>::min());
      poisons += squares * 0;
    }
    const auto is_too_large = [&](Index groups) {
      return poisons == 0 && truncation_error(norms, scale_, groups) > kEpsilon<R> / 2;
    };
    scale_ = groups_ = constant<V>(1);
    for (Index groups = 1; groups < kMostGroups; ++groups) {
      groups_ = select(is_too_large(groups), constant<V>(groups + 1), groups_);
    }
    for (Truth<V> halves; any(halves = is_too_large(kMostGroups));) {
      scale_ = select(halves, scale_ / 2, scale_);
    }
    cover_long_paths(norms[0]);
    return poisons == 0;
  }

  void cover_long_paths(V norm) {
    if (n_ < 4) return;
    // Two steps lead everywhere in a dense matrix.
    const auto count = [](auto x) { return select(x != 0, splat(R(1)), Reals<T>{}); };
    const Truth<V> has_zeros = sum_over(power(2), count) < R(size_);
    if (!any(has_zeros)) return;
    const V steps = select(has_zeros, longest_path(norm), V{});
    groups_ = select(steps > 2, constant<V>(kMostGroups), groups_);
    // Each factor takes a third of its degree in steps, on average.
    for (Truth<V> halves; any(halves = 3 * steps * scale_ > R(kPowers * kMostGroups));) {
      scale_ = select(halves, scale_ / 2, scale_);
    }
  }

  // A bound on the shortest paths whose terms do not underflow. Lanes are short, so they assume one
  // through every row.
  V longest_path(V norm) const {
    V steps{}, term = constant<V>(1);
    for (Index k = 1; k < n_; ++k) {
      term = smaller(term * norm / R(k), constant<V>(std::numeric_limits<R>::max()));
      steps = select(term >= std::numeric_limits<R>::min(), constant<V>(k), steps);
    }
    if constexpr (Vector<V>) {
      return steps;
    } else {
      const auto has_edge = [a = operand(), line = line_](Index i, Index j) -> bool {
        return (a[i * line + j * kStep] != 0) | (a[i * line + j * kStep + kStep - 1] != 0);
      };
      return R(diameter_ceiling(n_, Index(steps), has_edge));
    }
  }

  // Without its first term, the identity.
  void sum_series() {
    const V second = squared(scale_), fourth = squared(second);
    const V *a1 = power(1), *a2 = power(2), *a3 = power(3), *a4 = power(4), *rest = product_;
    V* sum = sum_;
    std::fill_n(product_, size_, V{});
    for (Index group = highest(groups_) - 1;; --group) {
      const V kept = select(groups_ > R(group), constant<V>(1), V{});
      const R* c = &kCoefficients[kPowers * group];
      const V c1 = kept * c[1] * scale_, c2 = kept * c[2] * second;
      const V c3 = kept * c[3] * second * scale_, c4 = kept * c[4] * fourth;
      const Index size = size_;
#pragma omp simd
      for (Index i = 0; i < size; ++i) {
        sum[i] = fourth * rest[i] + c4 * a4[i] + c3 * a3[i] + c2 * a2[i] + c1 * a1[i];
      }
      if (group == 0) return;
      multiply_(product_, power(4), sum_);
    }
  }

  Truth<V> is_triangular() const {
    Truth<V> is_upper = V{} == V{}, is_lower = is_upper;
    for (Index i = 1; i < n_ && any(is_upper || is_lower); ++i) {
      for (Index j = 0; j < i * kStep; ++j) {
        is_upper = is_upper && operand()[i * line_ + j] == 0;
        is_lower = is_lower && operand()[j / kStep * line_ + i * kStep + j % kStep] == 0;
      }
    }
    return is_upper || is_lower;
  }

  void set_diagonal(Truth<V> where) {
    const V chosen = select(where, scale_, V{});
    for (Index j = 0; j < line_; ++j) ones_[j] = select(where, V{}, ones_[j]);
    for (Index lane = 0; lane < kWidth; ++lane) {
      const R scale = reinterpret_cast<const R*>(&chosen)[lane];
      for (Index i = 0; scale != 0 && i < n_; ++i) {
        const R* from = reinterpret_cast<const R*>(&diagonal(operand(), i)) + lane;
        R* to = reinterpret_cast<R*>(&diagonal(sum_, i)) + lane;
        if constexpr (kIsComplex<T>) {
          const T power = std::exp(T{from[0], from[kWidth]} * scale);
          to[0] = power.real(), to[kWidth] = power.imag();
        } else {
          *to = std::exp(*from * scale);
        }
      }
    }
  }

  // The matrix is D + F, for D with `ones_` on its diagonal, so its square is D + D F + F D + F F.
  void square(Truth<V> where) {
    for (Index i = 0; i < n_; ++i) {
      // As an entry falls towards zero, its distance from 1 stops telling its digits.
      const V moved = select(where && diagonal(sum_, i) < R(-0.5), ones_[i * kStep], V{});
      diagonal(sum_, i) += moved;
      for (Index part = 0; part < kStep; ++part) ones_[i * kStep + part] -= moved;
    }
    multiply_(product_, sum_, sum_);
    const Index line = line_;
    for (Index i = 0; i < n_; ++i) {
      const V *products = product_ + i * line, *ones = ones_, one = ones_[i * kStep];
      V* row = sum_ + i * line;
#pragma omp simd
      for (Index j = 0; j < line; ++j) {
        row[j] = select(where, products[j] + (one + ones[j]) * row[j], row[j]);
      }
    }
  }

  static constexpr auto kCoefficients = [] {
    std::array<R, kPowers * kMostGroups + 2> reciprocals{};
    double factorial = 1;
    for (std::size_t k = 0; k < reciprocals.size(); factorial *= double(++k)) {
      reciprocals[k] = R(1 / factorial);
    }
    return reciprocals;
  }();

  const Index n_, line_, size_, stride_;
  const Scratch<V> memory_;
  const Multiply multiply_;
  V *sum_ = nullptr, *product_ = nullptr, *ones_ = nullptr;
  V scale_{}, groups_{};
};

}  // namespace linwise::generic
