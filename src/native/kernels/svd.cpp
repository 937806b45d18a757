// Reduction to bidiagonal form, and the decomposition of that. Each value is right to a small
// multiple of epsilon |A|, and the vectors are orthonormal at any rank. A tall matrix is first
// reduced by QR, which is quicker.
//
// With vectors, the steps are those of LAPACK's gesdd. For the values alone, a graded matrix is
// reduced by QR with pivoting, which keeps the digits of its small values (Drmac, A
// QR-preconditioned QR SVD method, 2017).
#include "kernels/svd.hpp"

#include "kernels/bidiagonal.hpp"
#include "kernels/bidiagonal_values.hpp"
#include "kernels/bidiagonal_vectors.hpp"
#include "kernels/copy.hpp"
#include "kernels/qr.hpp"
#include "kernels/scan.hpp"
#include "kernels/ties.hpp"

namespace linwise {
namespace {

// Columns whose sizes differ by less would gain at most a digit from pivoting.
constexpr double kLeastGrading = 16;

template <class T>
bool write_values(std::span<const double> levelled, Real<T> level, Real<T>* values,
                  Matrix<T> original) {
  const Index n = std::ssize(levelled);
  for (Index k = 0; k < n; ++k) values[k] = Real<T>(levelled[k] / level);
  const Real<T> least_resolved = 1 / kEpsilon<T> / kCeiling<T> / kCeiling<T> / level;
  return is_finite(values[0]) &&
         !(values[n - 1] < least_resolved && has_entry_below(original, least_resolved));
}

// Whether a triangle with this largest value has been rounded to subnormal numbers.
template <class R>
bool is_too_small(R largest, Index n) {
  return largest > 0 && largest < n * std::numeric_limits<R>::min();
}

template <class T>
bool values_directly(Matrix<T> a, Real<T>* values, Matrix<T> original, int threads) {
  const Index n = a.cols;
  const Scratch<double> entries(2 * n);
  const std::span d(entries.data(), n);
  const Real<T> level = bidiagonalise<T>(a, {d.data(), d.data() + n, {}, {}}, threads);
  if (level == 0 || !find_bidiagonal_values<Real<T>>(n, d.data(), d.data() + n, threads))
    return false;
  for (double& value : d) value = std::abs(value);
  std::ranges::sort(d, std::greater{});
  return write_values(d, level, values, original);
}

template <class T>
bool find_values(Matrix<T> a, Real<T>* values, Matrix<T> original, int threads) {
  const Index n = a.cols;
  const auto after_qr = [&](Matrix<T> tall, bool pivots) {
    const Scratch<Pivot> order(n);
    const Scratch<T> memory(n * n);
    const auto r = Matrix<T>::by_rows(memory.data(), n, n);
    {
      const Qr<T> qr({tall, {}, pivots ? order.data() : nullptr, threads}, 0);
      if (!qr.is_finite()) return false;
      qr.write_triangle(r);
    }
    return (pivots ? values_directly<T> : find_values<T>)(r, values, original, threads) &&
           !is_too_small(values[0], n);
  };
  if (a.rows >= n * 3 / 2 + 16) return after_qr(a, false);
  // The shape of a triangle grades its rows, which are in order already, and its columns' sums.
  const bool is_triangle = a.rows == n && reach_below_diagonal(a) == 0;
  const Real<T> by_columns = column_spread(a, threads) / (is_triangle ? std::sqrt(Real<T>(n)) : 1);
  const bool may_turn = a.rows == n && !is_triangle;
  if (may_turn && column_spread(a.t(), threads) > std::max<Real<T>>(by_columns, kLeastGrading))
    return after_qr(a.t(), true);
  if (by_columns > kLeastGrading) return after_qr(a, true);
  return values_directly(a, values, original, threads);
}

// A result's memory by columns, as room for reflections until they have been adopted.
template <class T>
Matrix<T> room_in(Matrix<T> result, Index rows, Index cols) {
  return result.is_dense() ? Matrix<T>::by_columns(result.data, rows, cols)
                           : result.block(0, 0, rows, cols);
}

// Makes the imaginary parts zero.
template <class T>
Matrix<Real<T>> real_parts(Matrix<T> a) {
  if (kIsComplex<T>) fill_with_zeros(a);
  return {reinterpret_cast<Real<T>*>(a.data), a.rows, a.cols, a.row_stride * kParts<T>,
          a.col_stride * kParts<T>};
}

// For a matrix with no more columns than rows.
template <class T>
class Decomposition {
 public:
  Decomposition(Matrix<T> original, int threads) : original_(original), threads_(threads) {}

  bool directly(Matrix<T> a, const Svd<T>& to, bool is_turned) {
    using R = Real<T>;
    const Index m = a.rows, n = a.cols;
    const Scratch<double> entries(2 * n);
    const Scratch<T> taus(2 * n);
    double *const d = entries.data(), *const e = d + n;
    const Matrix<T> v = to.vh.t();
    const Packed<T> q{room_in(to.u, m, n), taus.data()}, p{room_in(v, n - 1, n - 1), q.taus + n};
    const R level = bidiagonalise<T>(a, {d, e, q, p}, threads_);
    if (level == 0) return false;
    const double noise = minds_ties(to.signs, n) ? noise_of<R>(n, d, e) : 0;
    if (noise > 0 && ties_.in_bidiagonal(m, n, q.taus, p.taus, d, e, noise)) return false;
    if (to.signs != Signs::kRule &&
        may_pivot_on_negative_zero<T>(original_, {&taus[1], &taus[2 * n - 1]}))
      return false;

    const Reflections<T> lefts(q.vectors, q.taus, threads_);
    std::optional<Reflections<T>> rights;
    if (n > 1) rights.emplace(p.vectors, p.taus, threads_);
    const Matrix<T> corner = to.u.block(0, 0, n, n);
    if (!find_bidiagonal_vectors<R>(
            {d, e, real_parts(corner), real_parts(v), to.signs, is_turned, noise}, threads_) ||
        !write_values({d, d + n}, level, to.values, original_))
      return false;
    lefts.expand(corner, to.u);
    // P leaves the first row alone.
    if (rights) rights->expand(v.row_range(1, n), v.row_range(1, n));
    return true;
  }

  bool after_qr(Matrix<T> a, const Svd<T>& to, bool is_turned) {
    const Index n = a.cols;
    const Scratch<T> memory((2 * n + 1) * n);
    const auto r = Matrix<T>::by_rows(memory.data(), n, n);
    const auto u = Matrix<T>::by_columns(memory.data() + n * n, n, n);
    T* const taus = memory.data() + 2 * n * n;
    std::optional<Qr<T>> qr;
    const auto factor = [&](Index widest) {
      if (!qr.emplace(QrProblem<T>{a, {}, nullptr, threads_}, widest).is_finite()) return false;
      qr->write_triangle(r);
      qr->write_taus(taus);
      return true;
    };
    if (!factor(to.u.cols)) return false;
    Real<T> noise = 0;
    for (Index k = 0; k < n; ++k) noise = std::max(noise, kTie<Real<T>> * magnitude(r(k, k)));
    if (minds_ties(to.signs, n) && ties_.in_triangle(a.rows, n, taus, r, noise)) return false;
    if (to.signs != Signs::kRule && has_zero_pivot(r, taus, noise)) {
      // Only +0 is sure to have LAPACK's sign, and chunks blur even that; see qr.cpp.
      if (qr->is_chunked()) factor(a.rows);
      if (qr->has_faint_pivot() || may_pivot_on_negative_zero<T>(a, {taus + 1, taus + n}))
        return false;
    }
    const Svd<T> inner{to.values, u, to.vh, to.signs};
    if (!(is_turned ? directly(r.t(), inner.t(), false) : directly(r, inner, false)) ||
        is_too_small(to.values[0], n))
      return false;
    qr->expand(u, to.u);
    return true;
  }

 private:
  // Or next to zero, in a column that is more than noise.
  static bool has_zero_pivot(Matrix<T> r, const T* taus, Real<T> noise) {
    for (Index k = 1; k < r.cols; ++k) {
      if (magnitude(r(k, k)) > noise && std::abs(std::real(taus[k]) - 1) < 4 * kEpsilon<T>)
        return true;
    }
    return false;
  }

  const Matrix<T> original_;
  const int threads_;
  TiedReflections<double, Real<T>> ties_;
};

}  // namespace

template <class T>
bool svd(Matrix<T> a, const Svd<T>& result, Matrix<T> original, int threads) {
  const bool is_wide = a.rows < a.cols;
  if (is_wide) a = a.t();
  if (result.u.cols == 0) return find_values(a, result.values, original, threads);
  const Svd<T> to = is_wide ? result.t() : result;
  Decomposition<T> decomposition(original, threads);
  return is_reduced_by_qr(a.rows, a.cols, kIsComplex<T>, to.signs)
             ? decomposition.after_qr(a, to, is_wide)
             : decomposition.directly(a, to, is_wide);
}

#define INSTANTIATE(T) template bool svd(Matrix<T>, const Svd<T>&, Matrix<T>, int);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
