// The steps of solve.cpp in scalars. One matrix has no neighbours to hide its waits behind, so this
// branches where lanes select.
#include "lanes/lone_solve.hpp"

#include "kernels/condition.hpp"
#include "support/matrix.hpp"

namespace linwise::lanes {
namespace {

// Beyond this the unrolled exchanges grow faster than the gain.
constexpr Index kLargestAlone = 6;

template <class T, Index N>
class Lone {
 public:
  LINWISE_INLINE Lone(Matrix<T> given, const SolveOptions& options) {
    const bool is_whole = options.assume <= Assume::kGeneral;
    if (!is_whole && options.lower) given = given.t();
    each(0, N, [&](Index i) {
      each(0, N, [&](Index j) { a_[i][j] = is_whole || i <= j ? given(i, j) : given(j, i); });
      order_[i] = i;
    });
  }

  // False unless the matrix is finite and surely well conditioned.
  LINWISE_INLINE bool factor(bool must_be_definite) {
    T norm = 0, total = 0;
    each(0, N, [&](Index j) {
      T column = 0;
      each(0, N, [&](Index i) { column += std::abs(a_[i][j]); });
      norm = std::max(norm, column), total += column;
    });
    bool is_hopeful = true, is_lower = true;
    each(0, N, [&](Index i) {
      is_hopeful = is_hopeful && a_[i][i] > 0;
      each(0, i, [&](Index j) {
        is_hopeful = is_hopeful && a_[i][j] == a_[j][i];
        is_lower = is_lower && a_[j][i] == 0;
      });
    });
    bool is_definite = is_hopeful;
    each(0, N, [&](Index k) {
      if (!is_hopeful && !is_lower) pivot(k);
      is_definite &= a_[k][k] > 0;
      total += std::abs(a_[k][k]);  // An overflow would otherwise hide as a zero in the answer.
      reciprocals_[k] = 1 / a_[k][k];
      each(k + 1, N, [&](Index i) {
        a_[i][k] *= reciprocals_[k];
        each(k + 1, N, [&](Index j) { a_[i][j] -= a_[i][k] * a_[k][j]; });
      });
    });
    // The reciprocal of a larger pivot could be subnormal, and short of digits.
    return total < 1 / std::numeric_limits<T>::min() &&
           is_definite == (is_hopeful || must_be_definite) && is_bounded_by(norm);
  }

  LINWISE_INLINE bool solve(Matrix<T> b, Matrix<T> x) const {
    T y[N], poison = 0;
    each(0, N, [&](Index i) {
      y[i] = b(order_[i], 0);
      each(0, i, [&](Index j) { y[i] -= a_[i][j] * y[j]; });
    });
    each(0, N, [&](Index done) {
      const Index i = N - 1 - done;
      each(0, done, [&](Index step) { y[i] -= a_[i][N - 1 - step] * y[N - 1 - step]; });
      x(i, 0) = y[i] /= a_[i][i];
      poison += y[i] * 0;
    });
    return poison == 0;
  }

 private:
  template <class Body>
  LINWISE_INLINE static void each(Index first, Index last, Body body) {
    repeat(Fixed<N>{}, first, last, body);
  }

  LINWISE_INLINE void pivot(Index k) {
    Index row = k;
    T best = std::abs(a_[k][k]);
    each(k + 1, N, [&](Index i) {
      row = std::abs(a_[i][k]) > best ? i : row;
      best = std::max(best, std::abs(a_[i][k]));
    });
    // With every index a constant, the matrix stays in registers.
    each(k + 1, N, [&](Index i) {
      if (row != i) return;
      std::swap(order_[k], order_[i]);
      each(0, N, [&](Index j) { std::swap(a_[k][j], a_[i][j]); });
    });
  }

  // `bound_inverse`, with the reciprocals that are at hand.
  LINWISE_INLINE bool is_bounded_by(T norm) const {
    T weights[N];
    each(0, N, [&](Index j) {
      weights[j] = norm;
      each(0, j, [&](Index i) { weights[j] += weights[i] * std::abs(a_[i][j]); });
      weights[j] *= std::abs(reciprocals_[j]);
    });
    bool is_below = true;
    each(0, N, [&](Index done) {
      const Index j = N - 1 - done;
      each(j + 1, N, [&](Index i) { weights[j] += weights[i] * std::abs(a_[i][j]); });
      is_below &= weights[j] < kConditionLimit<T>;
    });
    return is_below;
  }

  T a_[N][N], reciprocals_[N];
  Index order_[N];
};

template <class T, Index N>
[[gnu::noinline, gnu::flatten]] bool solve(const Job& job, const SolveOptions& options) {
  const auto a = matrix_of<T>(job, 0, 0), b = matrix_of<T>(job, 1, 0), x = matrix_of<T>(job, 2, 0);
  T poison = 0;
  for (Index i = 0; options.assume > Assume::kGeneral && options.check_finite && i < N; ++i) {
    for (Index j = 0; j < N; ++j) poison += a(i, j) * 0;
  }
  Lone<T, N> lone(a, options);
  bool is_solved = lone.factor(options.assume == Assume::kPositive) && poison == 0;
  for (Index j = 0; is_solved && j < b.cols; ++j) {
    is_solved = lone.solve(b.col_range(j, 1), x.col_range(j, 1));
  }
  return is_solved;
}

}  // namespace

bool solve_alone(const Job& job, const SolveOptions& options) {
  const Index n = job.operands[0].rows;
  if (job.count > 1 || job.scalar > Scalar::kFloat64 || options.transpose) return false;
  if (n < 2 || n > kLargestAlone) return false;
  return with_fixed<2, kLargestAlone>(n, [&](auto size) {
    return job.scalar == Scalar::kFloat64 ? solve<double, size>(job, options)
                                          : solve<float, size>(job, options);
  });
}

}  // namespace linwise::lanes
