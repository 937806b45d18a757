// A small matrix is left to the QR iteration, as any is by gesvd. Each block of a larger one is
// divided and conquered.
#include "kernels/bidiagonal_vectors.hpp"

#include "kernels/bidiagonal_divide.hpp"
#include "kernels/bidiagonal_qr.hpp"
#include "kernels/bidiagonal_values.hpp"
#include "kernels/copy.hpp"
#include "kernels/ranking.hpp"
#include "support/parallel.hpp"

namespace linwise {
namespace {

// Few enough to stay in cache, whichever way the target is stored.
constexpr Index kRowsAtOnce = 32;

// LAPACK gives the sign of a last value that stands alone to U, where it gives all others to V.
template <class R>
void solve_last(double& d, R& u, R& v) {
  u = std::copysign(1, d), v = 1, d = std::abs(d);
}

template <class R>
bool solve_blocks(double* d, double* e, Matrix<R> u, Matrix<R> v, Signs signs, double noise,
                  int threads) {
  const Index n = u.rows;
  double least = std::abs(d[n - 1]);
  for (Index i = 0; i + 1 < n; ++i) least = std::max({least, std::abs(d[i]), std::abs(e[i])});
  least *= 0.45 * kEpsilon<R>;
  for (Index i = 0; i < n; ++i) d[i] = std::copysign(std::max(std::abs(d[i]), least), d[i]);
  for (Index top = 0, size; top < n; top += size) {
    for (size = 1; top + size < n && std::abs(e[top + size - 1]) > least;) ++size;
    if (top == n - 1) {
      solve_last(d[top], u(top, top), v(top, top));
    } else if (!divide_and_conquer(d + top, e + top, u.block(top, top, size, size),
                                   v.block(top, top, size, size), signs, noise, threads)) {
      return false;
    }
  }
  return true;
}

// Dividing blurs the small values, and even the zeros. An iteration on a copy finds them again,
// unless the results are to be LAPACK's.
template <class R>
bool solve_large(const BidiagonalProblem<R>& problem, Matrix<R> u, Matrix<R> v, int threads) {
  const Index n = u.rows;
  const Scratch<double> copies(2 * n);
  double *const d = problem.d, *const values = copies.data(), *const above = values + n;
  std::copy_n(d, n, values);
  std::copy_n(problem.e, n - 1, above);
  if (!solve_blocks(d, problem.e, u, v, problem.signs, problem.noise, threads)) return false;
  const auto [least, most] = std::ranges::minmax(std::span(d, n));
  if (problem.signs != Signs::kRule || least > kTie<R> * most) return true;
  if (!find_bidiagonal_values<R>(n, values, above, threads)) return false;
  for (Index i = 0; i < n; ++i) values[i] = std::abs(values[i]);
  std::sort(values, values + n);
  const Scratch<Index> order(n);
  sort_values(n, d, order.data(), std::less{});
  for (Index rank = 0; rank < n; ++rank) d[order[rank]] = values[rank];
  return true;
}

template <class R>
void copy_in_order(Matrix<R> source, const Index* order, Matrix<R> target, int limit) {
  parallel_ranges(
      source.rows, kRowsAtOnce, threads_to_visit(source, limit),
      [&](Index first, Index count) {
        for (Index top = first; top < first + count; top += kRowsAtOnce) {
          const Index bottom = std::min(top + kRowsAtOnce, source.rows);
          for (Index k = 0; k < source.cols; ++k) {
            for (Index i = top; i < bottom; ++i)
              target(i, k) = unless_negligible<R>(source(i, order[k]));
          }
        }
      },
      1);
}

}  // namespace

template <class R>
bool find_bidiagonal_vectors(const BidiagonalProblem<R>& problem, int threads) {
  const Index n = problem.u.rows;
  double* const d = problem.d;
  struct Step {
    R cosine, sine;
  };
  const Scratch<Step> steps(problem.is_turned ? n : 0);
  if (problem.is_turned) {
    BidiagonalBlock<R>{d, problem.e, n - 1}.change_sides(
        [&](Index i, Givens<R> g) { steps[i] = {g.cosine, g.sine}; });
  }
  const auto finish = [&](Matrix<R> u, Matrix<R> v) {
    for (Index i = n - 2; problem.is_turned && i >= 0; --i) {
      const auto [cosine, sine] = steps[i];
      for (Index j = 0; j < n; ++j) {
        const R x = u(i, j), y = u(i + 1, j);
        u(i, j) = cosine * x - sine * y, u(i + 1, j) = sine * x + cosine * y;
      }
    }
    const Scratch<Index> order(n);
    sort_values(n, d, order.data(), std::greater{});
    // At zero, nothing ties the sign of one vector to the other's.
    if (problem.noise > 0 && (d[n - 1] <= problem.noise || has_repeats(n, d, problem.noise)))
      return false;
    copy_in_order(u, order.data(), problem.is_turned ? problem.v : problem.u, threads);
    copy_in_order(v, order.data(), problem.is_turned ? problem.u : problem.v, threads);
    return true;
  };
  if (n > kLargestLeaf && problem.signs != Signs::kIterate) {
    const ScratchMatrix<R> left(n, n), right(n, n);
    const Matrix<R> u = left.view.t(), v = right.view.t();
    parallel_for(2, threads_to_visit(u, threads), [&](Index i) { fill_with_zeros(i ? v : u); });
    return solve_large(problem, u, v, threads) && finish(u, v);
  }
  BidiagonalQr<R> whole(n, n);
  if (n == 1 && problem.signs != Signs::kIterate)
    solve_last(d[0], whole.u()(0, 0), whole.v()(0, 0));
  return whole.run(d, problem.e, problem.noise) && finish(whole.u(), whole.v());
}

#define INSTANTIATE(R) template bool find_bidiagonal_vectors(const BidiagonalProblem<R>&, int);
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
