// Reduction to bidiagonal form, and then the QR iteration. Each value is right to a small multiple
// of epsilon |A|, and the vectors are products of reflections and rotations, so orthonormal at any
// rank.
//
// A tall matrix is first reduced by QR, which is quicker. A graded one is reduced by QR with
// pivoting, which keeps the digits of its small values (Drmac, A QR-preconditioned QR SVD method,
// 2017).
#include "kernels/svd.hpp"

#include <numeric>

#include "kernels/bidiagonal.hpp"
#include "kernels/bidiagonal_svd.hpp"
#include "kernels/copy.hpp"
#include "kernels/qr.hpp"
#include "kernels/scan.hpp"
#include "support/exponents.hpp"

namespace linwise {
namespace {

// Columns whose sizes differ by less would gain at most a digit from pivoting.
constexpr double kLeastGrading = 16;
// Few enough to stay in cache, whichever way the target is stored.
constexpr Index kRowsAtOnce = 32;

template <class T>
bool svd_directly(Matrix<T> a, const Svd<T>& result, Matrix<T> original, int threads) {
  using R = Real<T>;
  const Index n = a.cols;
  const bool has_vectors = result.u.cols > 0;
  const Scratch<double> entries(2 * n);
  const Scratch<T> taus(2 * n);
  double* const values = entries.data();
  Bidiagonal<T> b{values, values + n, {}, {}};
  // The reflections wait in the results that they will be multiplied into.
  if (has_vectors) b.q = {result.u.col_range(0, n), taus.data()};
  if (has_vectors && n > 1) b.p = {result.vh.t().block(0, 0, n - 1, n - 1), taus.data() + n};
  const R level = bidiagonalise(a, b, threads);
  if (level == 0) return false;
  std::optional<Turns<R>> turns;
  if (has_vectors) turns.emplace(n, threads);
  if (!diagonalise(n, values, b.above, 1 / (kCeiling<T> * kCeiling<T>), turns ? &*turns : nullptr))
    return false;

  const Scratch<Index> order(n);
  std::iota(order.data(), order.data() + n, 0);
  std::sort(order.data(), order.data() + n, [&](Index p, Index q) {
    return std::pair(-std::abs(values[p]), p) < std::pair(-std::abs(values[q]), q);
  });
  for (Index k = 0; k < n; ++k) result.values[k] = R(std::abs(values[order[k]]) / level);
  const R least_resolved = 1 / kEpsilon<T> / kCeiling<T> / kCeiling<T> / level;
  if (!is_finite(result.values[0]) ||
      (result.values[n - 1] < least_resolved && has_entry_below(original, least_resolved))) {
    return false;
  }
  if (!has_vectors) return true;

  const auto write = [&](int side, Matrix<T> target, const Packed<T>& packed) {
    std::optional<Reflections<T>> reflections;
    if (packed.taus) reflections.emplace(packed.vectors, packed.taus, threads);
    for (Index top = 0; top < n; top += kRowsAtOnce) {
      for (Index k = 0; k < n; ++k) {
        const R sign = side == 1 && values[order[k]] < 0 ? -1 : 1;
        for (Index i = top; i < std::min(top + kRowsAtOnce, n); ++i) {
          target(i, k) = sign * turns->at(side, i, order[k]);
        }
      }
    }
    // P leaves the first row alone.
    if (reflections)
      reflections->expand(target.block(side, 0, n - side, n), target.row_range(side, target.rows));
  };
  write(0, result.u, b.q);
  write(1, result.vh.t(), b.p);
  return true;
}

template <class T>
bool svd_after_qr(Matrix<T> a, const Svd<T>& result, Matrix<T> original, bool pivots, int threads) {
  using R = Real<T>;
  const Index n = a.cols, with_vectors = result.u.cols ? n : 0;
  const Scratch<Pivot> order(n);
  const Scratch<T> memory((n + with_vectors) * n);
  const auto r = Matrix<T>::by_rows(memory.data(), n, n);
  const auto u = Matrix<T>::by_columns(memory.data() + n * n, n, with_vectors);
  std::optional<Qr<T>> qr(
      std::in_place, QrProblem<T>{a, {}, pivots ? order.data() : nullptr, threads}, result.u.cols);
  if (!qr->is_finite()) return false;
  qr->write_triangle(r);
  if (!with_vectors) qr.reset();
  const Svd<T> inner{result.values, u, result.vh};
  if (!(pivots ? svd_directly(r, inner, original, threads) : svd(r, inner, original, threads))) {
    return false;
  }
  // R would have been rounded to subnormal numbers.
  if (result.values[0] > 0 && result.values[0] < n * std::numeric_limits<R>::min()) return false;
  if (!with_vectors) return true;
  if (pivots) {
    copy(result.vh, r);
    for (Index j = 0; j < n; ++j) {
      for (Index i = 0; i < n; ++i) result.vh(i, order[j]) = r(i, j);
    }
  }
  qr->expand(u, result.u);
  return true;
}

}  // namespace

template <class T>
bool svd(Matrix<T> a, const Svd<T>& result, Matrix<T> original, int threads) {
  if (a.rows >= a.cols * 3 / 2 + 16) return svd_after_qr(a, result, original, false, threads);
  // The shape of a triangle grades its rows, which are in order already, and its columns' sums.
  const bool is_triangle = a.rows == a.cols && reach_below_diagonal(a) == 0;
  const Real<T> by_columns =
      column_spread(a, threads) / (is_triangle ? std::sqrt(Real<T>(a.cols)) : 1);
  const bool may_turn = a.rows == a.cols && !is_triangle;
  if (may_turn && column_spread(a.t(), threads) > std::max<Real<T>>(by_columns, kLeastGrading)) {
    const Svd<T> turned{result.values, result.vh.t(), result.u.t()};
    return svd_after_qr(a.t(), result.u.cols ? turned : result, original, true, threads);
  }
  if (by_columns > kLeastGrading) return svd_after_qr(a, result, original, true, threads);
  return svd_directly(a, result, original, threads);
}

#define INSTANTIATE(T) template bool svd(Matrix<T>, const Svd<T>&, Matrix<T>, int);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
