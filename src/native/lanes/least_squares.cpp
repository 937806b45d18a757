// `lstsq` and `pinv` for a stack of small matrices, by the method of drivers/least_squares.cpp.
// Only a group with a matrix that lacks full rank pays for singular vectors.
#include <cstdint>

#include "lanes/dqds.hpp"
#include "lanes/jacobi.hpp"
#include "lanes/reflections.hpp"
#include "task_options.hpp"

namespace linwise::lanes {
namespace {

template <class T>
void conjugate_all(std::span<Pack<T>> entries) {
  for (Index e = 0; kIsComplex<T> && e < std::ssize(entries); ++e) {
    entries[e] = conjugate(entries[e]);
  }
}

// Reduces the first operand to a triangle, and solves with that. A wide matrix is factored as its
// transpose.
template <class T>
class Reduced {
 public:
  Reduced(const Job& job, const RankOptions& options)
      : options_(options),
        relative_(Real<T>(options.relative(job.operands[0]))),
        given_(job, 0),
        is_wide(given_.view.rows < given_.view.cols),
        a_(is_wide ? given_.view.t() : given_.view),
        n(a_.cols),
        qr(a_),
        dqds_(n),
        jacobi_(n),
        values_(n),
        spare_(2 * n, 1) {}

  // Returns the factor that it has scaled the matrix by.
  Reals<T> factor(Members members, bool conjugated) {
    given_.gather(members);
    if (conjugated) conjugate_all<T>(given_.entries());
    const Levelled<T> levelled(given_.entries());
    least_ = levelled.least;
    absolute_ = levelled.factor * Real<T>(options_.atol);
    is_sound = levelled.is_finite;
    std::ranges::fill(values(), Reals<T>{});
    qr.factor();
    return levelled.factor;
  }

  // From now on it solves with R^H in place of R.
  void turn() const {
    for (Index j = 0; kIsComplex<T> && j < n; ++j) {
      for (Index i = 0; i < j; ++i) a_(i, j) = conjugate(a_(i, j));
    }
  }

  // c becomes the solution in the chosen lanes. R's diagonal is real. The columns of an identity
  // keep their leading zeros.
  void substitute(bool lower, View<T> c, Lanewise<T> chosen, bool is_identity = false) const {
    const View<T> square = a_.row_range(0, n), t = lower ? square.t() : square.reversed();
    const View<T> x = lower ? c : c.upside_down();
    for (Index i = 0; i < n; ++i) {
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
    for (Index j = 0; j < n; ++j) {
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
    return is_found & (values_[n - 1] > absolute_ + share * values_[0]);
  }

  // Finds them again for the chosen lanes, and returns how many are kept.
  Reals<T> rank_with_vectors(bool lower, Lanewise<T> chosen) {
    const Shape shape = lower ? Shape::kLower : Shape::kUpper;
    is_sound &= jacobi_.decompose(lower ? a_.t() : a_, shape, least_, true) | ~chosen;
    const Reals<T> cutoff = absolute_ + relative_ * jacobi_.values[0];
    const Reals<T> noise = Real<T>(options_.noise) * jacobi_.values[0];
    Reals<T> kept{};
    for (Index k = 0; k < n; ++k) {
      const Reals<T> value = jacobi_.values[k];
      values_[k] = chosen ? value : values_[k];
      kept = value > cutoff ? kept + 1 : kept;
      is_sound &= (value <= cutoff) | (value > noise) | ~chosen;
    }
    return kept;
  }

  std::span<Reals<T>> values() const { return {values_.data(), values_.data() + n}; }

  // After `rank_with_vectors`, c becomes the solution of least norm in the chosen lanes.
  void solve_truncated(Reals<T> rank, View<T> c, Lanewise<T> chosen) const {
    Pack<T>*const weights = spare_.view.data, *const reciprocals = weights + n;
    for (Index k = 0; k < n; ++k) {
      reciprocals[k] = pack_of<T>(rank > Real<T>(k) ? 1 / jacobi_.values[k] : 0);
    }
    for (Index j = 0; j < c.cols; ++j) {
      for (Index k = 0; k < n; ++k) {
        Pack<T> sum{};
        for (Index i = 0; i < n; ++i) sum = plus_inner(sum, jacobi_.u(i, k), c(i, j));
        weights[k] = sum * real_part(reciprocals[k]);
      }
      for (Index i = 0; i < n; ++i) {
        Pack<T> sum{};
        for (Index k = 0; k < n; ++k) sum = plus_product(sum, jacobi_.v(i, k), weights[k]);
        c(i, j) = select(chosen, sum, c(i, j));
      }
    }
  }

 private:
  const RankOptions& options_;
  const Real<T> relative_;
  const Sheet<T> given_;

 public:
  const bool is_wide;

 private:
  const View<T> a_;

 public:
  const Index n;
  const Reflections<T> qr;
  Lanewise<T> is_sound{};

 private:
  const Dqds<T> dqds_;
  const Jacobi<T> jacobi_;
  const Scratch<Reals<T>> values_;
  const Sheet<T> spare_;
  Reals<T> least_{}, absolute_{};
};

template <class T>
class LstsqWorker {
 public:
  LstsqWorker(const Job& job, const RankOptions& options)
      : job_(job), a_(job, options), b_(job, 1), x_(job, 2), residues_(job, 3), values_(job, 5) {}

  Lanewise<T> operator()(Members members) {
    const Index n = a_.n;
    const View<T> b = b_.view, x = x_.view, top = x.row_range(0, n);
    const bool is_wide = a_.is_wide;
    a_.qr.look_ahead(job_, members, 1);
    const Reals<T> a_factor = a_.factor(members, is_wide);
    b_.gather(members);
    const Levelled<T> b_level(b_.entries());
    is_wide ? a_.turn() : a_.qr.reduce(b);
    for (Index j = 0; j < x.cols; ++j) {
      for (Index i = 0; i < x.rows; ++i) x(i, j) = i < n ? b(i, j) : Pack<T>{};
    }
    Lanewise<T> is_full = a_.has_full_rank();
    const Reals<T> full = splat(Real<T>(n));
    Reals<T> rank = full;
    if (!all(is_full)) rank = select(is_full, full, a_.rank_with_vectors(is_wide, ~is_full));
    is_full = rank == full;
    a_.substitute(is_wide, top, is_full);
    if (!all(is_full)) a_.solve_truncated(rank, top, ~is_full);
    if (is_wide) a_.qr.restore(x);

    const Reals<T> a_scale = reciprocal_binade(a_factor);
    const Reals<T> b_scale = reciprocal_binade(b_level.factor), x_scale = a_factor * b_scale;
    for (Pack<T>& entry : x_.entries()) entry = entry * x_scale;
    x_.scatter(members);
    for (Index j = 0; b.rows > n && j < b.cols; ++j) {
      Reals<T> squares{};
      for (Index i = n; i < b.rows; ++i) squares += squared(b(i, j) * b_scale);
      residues_.view.data[j] = is_full ? squares : splat(std::numeric_limits<Real<T>>::quiet_NaN());
    }
    if (b.rows > n) residues_.scatter(members);
    scatter_integers<std::int64_t>(job_, 4, members, 0, rank);
    for (Index k = 0; k < n; ++k) values_.view.data[k] = a_.values()[k] * a_scale;
    values_.scatter(members);
    // One scale serves all of b's columns only while none of them is pushed into underflow.
    const auto b_is_sound = b_level.is_finite & (b_level.least >= kLeastEntry);
    const auto is_in_range = x_scale >= std::numeric_limits<Real<T>>::min();
    return a_.is_sound & is_in_range & (b.cols > 1 ? b_is_sound : b_level.is_finite) &
           are_finite<T>(x_.entries()) & (poison(values_.view.data[0]) == 0);
  }

 private:
  static constexpr Real<T> kLeastEntry = std::numeric_limits<Real<T>>::min() / kEpsilon<T>;
  const Job& job_;
  Reduced<T> a_;
  const Sheet<T> b_, x_;
  const Sheet<Real<T>> residues_, values_;
};

// For a tall a = Q R, the pseudo-inverse's adjoint is Q times that of R^H.
template <class T>
class PinvWorker {
 public:
  PinvWorker(const Job& job, const RankOptions& options)
      : job_(job), a_(job, options), x_(job, 1) {}

  Lanewise<T> operator()(Members members) {
    const Index n = a_.n;
    a_.qr.look_ahead(job_, members, 2);
    // Working on the conjugate makes that adjoint a plain transpose.
    const Reals<T> factor = a_.factor(members, true);
    const View<T> z = a_.is_wide ? x_.view : x_.view.t(), top = z.row_range(0, n);
    set_to_identity<T>(z);
    a_.turn();
    a_.substitute(true, top, ~Lanewise<T>{}, true);
    Reals<T> rank = splat(Real<T>(n));
    if (const Lanewise<T> is_open = ~a_.is_surely_regular(top); any(is_open)) {
      for (Index j = 0; j < n; ++j) {
        for (Index i = j; i < n; ++i) top(i, j) = select(is_open, splat(T(i == j)), top(i, j));
      }
      rank = select(is_open, a_.rank_with_vectors(true, is_open), rank);
      a_.solve_truncated(rank, top, is_open);
    }
    a_.qr.restore(z);
    for (Pack<T>& entry : x_.entries()) entry = entry * factor;
    x_.scatter(members);
    if (job_.operands.size() == 3) scatter_integers<std::int64_t>(job_, 2, members, 0, rank);
    return a_.is_sound & are_finite<T>(x_.entries());
  }

 private:
  const Job& job_;
  Reduced<T> a_;
  const Sheet<T> x_;
};

const Export<run_on_sheets<LstsqWorker, RankOptions>> exported_lstsq("lstsq_lanes", takes_sheets);
const Export<run_on_sheets<PinvWorker, RankOptions>> exported_pinv("pinv_lanes", takes_sheets);

}  // namespace
}  // namespace linwise::lanes
