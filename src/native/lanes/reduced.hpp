// What `lstsq` and `pinv` share for a stack of small matrices. The method is that of
// drivers/truncation.hpp. Only a group with a matrix that may lack full rank pays for singular
// vectors.
#pragma once

#include "lanes/dqds.hpp"
#include "lanes/jacobi.hpp"
#include "lanes/reflections.hpp"
#include "task_options.hpp"

namespace linwise::lanes {

// Reduces the first operand to a triangle, and solves with that. A wide matrix is factored as its
// transpose.
template <class T>
class Reduced {
 public:
  Reduced(const Job& job, const RankOptions& options)
      : options_(options),
        relative_(Real<T>(options.relative(job.operands[0]))),
        given_(job, 0),
        a_(is_wide() ? given_.view.t() : given_.view),
        n_(a_.cols),
        qr_(a_),
        dqds_(n_),
        jacobi_(n_),
        values_(n_),
        spare_(2 * n_, 1) {}

  // Returns the factor that it has scaled the matrix by.
  Reals<T> factor(Members members, bool conjugated) {
    given_.gather(members);
    if (kIsComplex<T> && conjugated) {
      for (Pack<T>& entry : given_.entries()) entry = conjugate(entry);
    }
    const Levelled<T> levelled(given_.entries());
    least_ = levelled.least;
    absolute_ = levelled.factor * Real<T>(options_.atol);
    is_sound_ = levelled.is_finite;
    std::ranges::fill(values(), Reals<T>{});
    qr_.factor();
    return levelled.factor;
  }

  // From now on it solves with R^H in place of R.
  void turn() const {
    for (Index j = 0; kIsComplex<T> && j < n_; ++j) {
      for (Index i = 0; i < j; ++i) a_(i, j) = conjugate(a_(i, j));
    }
  }

  // c becomes the solution in the chosen lanes. R's diagonal is real. The columns of an identity
  // keep their leading zeros.
  void substitute(bool lower, View<T> c, Lanewise<T> chosen, bool is_identity = false) const {
    const View<T> square = a_.row_range(0, n_), t = lower ? square.t() : square.reversed();
    const View<T> x = lower ? c : c.upside_down();
    for (Index i = 0; i < n_; ++i) {
      const Reals<T> reciprocal = 1 / real_part(t(i, i));
      for (Index j = 0; j < (is_identity ? i + 1 : x.cols); ++j) {
        Pack<T> rest = x(i, j);
        for (Index k = is_identity ? j : 0; k < i; ++k)
          rest = minus_product(rest, t(i, k), x(k, j));
        x(i, j) = select(chosen, rest * reciprocal, x(i, j));
      }
    }
  }

  // Whether an inverse of the triangle shows that no singular value is near the cutoff.
  Lanewise<T> is_surely_regular(View<T> inverse) const {
    Reals<T> squares{}, inverse_squares{};
    for (Index j = 0; j < n_; ++j) {
      for (Index i = 0; i <= j; ++i) {
        squares += squared(a_(i, j));
        inverse_squares += squared(inverse(j, i));
      }
    }
    const Reals<T> margin =
        absolute_ + (relative_ + Real<T>(options_.noise)) * square_root(squares);
    return margin * margin * inverse_squares < 1;
  }

  // Finds the singular values the quick way. Returns the lanes in which all are clearly kept.
  Lanewise<T> has_full_rank() const {
    const Lanewise<T> is_found = dqds_.find(a_, values());
    const Real<T> share = relative_ + Real<T>(options_.noise);
    return is_found & (values_[n_ - 1] > absolute_ + share * values_[0]);
  }

  // Finds them again for the chosen lanes, and returns how many are kept.
  Reals<T> rank_with_vectors(bool lower, Lanewise<T> chosen) {
    const Shape shape = lower ? Shape::kLower : Shape::kUpper;
    is_sound_ &= jacobi_.decompose(lower ? a_.t() : a_, shape, least_, true) | ~chosen;
    const Reals<T> cutoff = absolute_ + relative_ * jacobi_.values[0];
    const Reals<T> noise = Real<T>(options_.noise) * jacobi_.values[0];
    Reals<T> kept{};
    for (Index k = 0; k < n_; ++k) {
      const Reals<T> value = jacobi_.values[k];
      values_[k] = chosen ? value : values_[k];
      kept = value > cutoff ? kept + 1 : kept;
      is_sound_ &= (value <= cutoff) | (value > noise) | ~chosen;
    }
    return kept;
  }

  std::span<Reals<T>> values() const { return {values_.data(), values_.data() + n_}; }

  // After `rank_with_vectors`, c becomes the solution of least norm in the chosen lanes.
  void solve_truncated(Reals<T> rank, const View<T>& c, Lanewise<T> chosen) const {
    Pack<T>*const weights = spare_.view.data, *const reciprocals = weights + n_;
    for (Index k = 0; k < n_; ++k) {
      reciprocals[k] = pack_of<T>(rank > Real<T>(k) ? 1 / jacobi_.values[k] : 0);
    }
    for (Index j = 0; j < c.cols; ++j) {
      for (Index k = 0; k < n_; ++k) {
        Pack<T> sum{};
        for (Index i = 0; i < n_; ++i) sum = plus_inner(sum, jacobi_.u(i, k), c(i, j));
        weights[k] = sum * real_part(reciprocals[k]);
      }
      for (Index i = 0; i < n_; ++i) {
        Pack<T> sum{};
        for (Index k = 0; k < n_; ++k) sum = plus_product(sum, jacobi_.v(i, k), weights[k]);
        c(i, j) = select(chosen, sum, c(i, j));
      }
    }
  }

  bool is_wide() const { return given_.view.rows < given_.view.cols; }
  Index side() const { return n_; }
  const Reflections<T>& qr() const { return qr_; }
  Lanewise<T> is_sound() const { return is_sound_; }

 private:
  const RankOptions& options_;
  const Real<T> relative_;
  const Sheet<T> given_;
  const View<T> a_;  // With no more columns than rows.
  const Index n_;
  const Reflections<T> qr_;
  const Dqds<T> dqds_;
  const Jacobi<T> jacobi_;
  const Scratch<Reals<T>> values_;
  const Sheet<T> spare_;
  Reals<T> least_{}, absolute_{};
  Lanewise<T> is_sound_{};
};

}  // namespace linwise::lanes
