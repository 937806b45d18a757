// `lstsq` and `pinv`. QR reduces either to a square triangle. If that has full rank substitution
// finishes the job, as in LAPACK's gels; if not, its singular value decomposition does, as in
// gelsd. Both are backward stable (Higham, theorems 20.3 and 21.4).
#include "drivers/singular.hpp"
#include "kernels/qr.hpp"

namespace linwise {
namespace {

using Rank = std::int64_t;

template <class T>
class Square {
 public:
  explicit Square(Index n) : memory_(n * n), view(Matrix<T>::by_rows(memory_.data(), n, n)) {}

 private:
  Scratch<T> memory_;

 public:
  const Matrix<T> view;
};

// Overwrites c with the solution of least norm for t, without its values from `rank` on.
template <class T>
void solve_truncated(const Svd<T>& t, Index rank, Matrix<T> c, const Tuning& tuning) {
  if (rank == 0) return fill_with_zeros(c);
  const ScratchMatrix<T> weights(rank, c.cols);
  conjugate_in_place(t.u);
  conjugate_in_place(t.vh);
  multiply<T>({weights.view, t.u.col_range(0, rank).t(), c, Update::kAssign}, tuning);
  for (Index j = 0; j < c.cols; ++j) {
    for (Index i = 0; i < rank; ++i) weights.view(i, j) /= t.values[i];
  }
  multiply<T>({c, t.vh.row_range(0, rank).t(), weights.view, Update::kAssign}, tuning);
}

// Returns the rank, or -1 for a doubt. c becomes the solution. `t` has zeros in its other half.
template <class T>
Index solve_by_svd(const Engine<T>& engine, Matrix<T> t, Matrix<T> c, Real<T>* values, Matrix<T> a,
                   const Operand& shape, const RankOptions& options) {
  const Square<T> u(t.rows), vh(t.rows);
  const Svd<T> parts{values, u.view, vh.view};
  if (!svd(t, parts, a, engine.threads())) return -1;
  const Index rank = rank_of(values, shape, options);
  if (rank >= 0) solve_truncated(parts, rank, c, engine.tuning);
  return rank;
}

template <class T>
struct Fit {
  Matrix<T> x;
  Real<T>*residues, *values;  // There are residues only if a has more rows than columns.
};

// A wide matrix is factored as its transpose, which makes x the conjugate of Q's image.
template <class T>
Index fit_by_qr(const Engine<T>& engine, Matrix<T> a, Matrix<T> b, const Fit<T>& fit,
                const Operand& shape, const RankOptions& options) {
  const bool is_wide = a.rows < a.cols;
  const Index n = std::min(a.rows, a.cols), sides = b.cols;

  const Scratch<T> memory(n * (n + sides));
  const auto both = Matrix<T>::by_rows(memory.data(), n, n + sides);
  const Matrix<T> r = both.col_range(0, n), c = both.col_range(n, sides);
  const QrProblem<T> problem{is_wide ? a.t() : a, is_wide ? Matrix<T>{} : b, nullptr,
                             engine.threads()};
  std::optional<Qr<T>> qr(std::in_place, problem, is_wide ? n : 0);
  if (!qr->is_finite()) return -1;
  qr->write_triangle(is_wide ? r : both);
  if (fit.residues) qr->add_residues(fit.residues);
  is_wide ? copy(b, c) : qr.reset();
  // Subnormal numbers would have too few digits to solve with.
  constexpr Real<T> kLeastNormal = std::numeric_limits<Real<T>>::min();
  if (has_entry_below(c, kLeastNormal)) return -1;
  const Triangle<T> t{is_wide ? r.t() : r, is_wide};
  if (!svd<T>(r, {fit.values}, a, engine.threads())) return -1;
  Index rank = rank_of(fit.values, shape, options);
  if (rank > 0 && fit.values[rank - 1] < kLeastNormal) return -1;
  if (rank == n) {
    engine.substitute(t, c);
  } else if (rank >= 0) {
    rank = solve_by_svd(engine, t.matrix, c, fit.values, a, shape, options);
  }
  if (rank < 0) return rank;
  if (is_wide) {
    conjugate_in_place(c);
    qr->expand(c, fit.x);
    conjugate_in_place(fit.x);
  } else {
    copy(c, fit.x);
  }
  return rank;
}

template <class T>
Index fit_by_lapack(const Lapack& library, Matrix<T> a, Matrix<T> b, const Fit<T>& fit,
                    const Operand& shape, const RankOptions& options) {
  const Index m = a.rows, n = a.cols, most = std::max(m, n);
  const Scratch<T> spare(m * n + most * b.cols);
  const auto work = Matrix<T>::by_columns(spare.data(), m, n);
  const auto x = Matrix<T>::by_columns(spare.data() + m * n, most, b.cols);
  copy(a, work);
  fill_with_zeros(x);
  copy(b, x.row_range(0, m));
  if (!all_finite(work) || !all_finite(x)) return -1;
  lapack::Integer rank, info, integer_size;
  Real<T> real_size = 0;
  const auto call = [&](T* space, Index size, Real<T>* real_work, void* integer_work) {
    const auto with = [&](auto... rest) {
      lapack::call(library, kGelsd, m, n, b.cols, work.data, m, x.data, most, fit.values,
                   Real<T>(options.rtol), &rank, space, size, rest..., integer_work, &info);
    };
    kIsComplex<T> ? with(real_work) : with();
  };
  const bool has_run = lapack::with_workspace<T>([&](T* space, Index size) {
    if (size < 0) return call(space, size, &real_size, lapack::address(library, integer_size));
    const Scratch<Real<T>> real_work(lapack::size_from(real_size));
    const Scratch<std::int64_t> integer_work(integer_size.value(library));
    call(space, size, real_work.data(), integer_work.data());
  });
  if (!has_run || info.value(library) != 0 || !is_finite(fit.values[0])) return -1;
  copy(x.row_range(0, n), fit.x);
  for (Index j = 0; fit.residues && j < b.cols; ++j) {
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (Index i = n; i < m; ++i) total += std::real(x(i, j) * conjugate(x(i, j)));
    fit.residues[j] = static_cast<Real<T>>(total);
  }
  return rank_of(fit.values, shape, options) < 0 ? -1 : rank.value(library);
}

void lstsq(const Job& job, const RankOptions& options) {
  for_each_matrix(job, [&]<class T>(const Engine<T>& engine, Index position) {
    const auto a = matrix_of<T>(job, 0, position), b = matrix_of<T>(job, 1, position);
    const Fit<T> fit{matrix_of<T>(job, 2, position),
                     a.rows > a.cols ? matrix_of<Real<T>>(job, 3, position).data : nullptr,
                     matrix_of<Real<T>>(job, 5, position).data};
    if (fit.residues) std::fill_n(fit.residues, b.cols, 0);
    const Index rank = engine.library
                           ? fit_by_lapack(*engine.library, a, b, fit, job.operands[0], options)
                           : fit_by_qr(engine, a, b, fit, job.operands[0], options);
    *matrix_of<Rank>(job, 4, position).data = rank;
    if (fit.residues && rank < a.cols) {
      std::fill_n(fit.residues, b.cols, std::numeric_limits<Real<T>>::quiet_NaN());
    }
    return rank >= 0 && all_finite(fit.x, engine.threads());
  });
}

// The Frobenius norm, which is no less than the largest singular value. It may overflow.
template <class T>
double norm_bound(Matrix<T> square, Real<T> scale) {
  const auto* parts = reinterpret_cast<const Real<T>*>(square.data);
  const Index count = square.rows * square.cols * (kIsComplex<T> ? 2 : 1);
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (Index i = 0; i < count; ++i) total += double{parts[i] * scale} * (parts[i] * scale);
  return std::sqrt(total);
}

template <class T>
void set_to_identity(Matrix<T> a) {
  fill_with_zeros(a);
  for (Index i = 0; i < a.rows; ++i) a(i, i) = 1;
}

// For a tall a = Q R, the pseudo-inverse's adjoint is Q times that of R^H.
template <class T>
Index invert_by_qr(const Engine<T>& engine, Matrix<T> a, Matrix<T> x, const Operand& shape,
                   const RankOptions& options) {
  const Index n = a.cols;
  const Qr<T> qr({a, {}, nullptr, engine.threads()}, n);
  if (!qr.is_finite()) return -1;
  const Square<T> r(n), z(n);
  qr.write_triangle(r.view);
  conjugate_in_place(r.view);
  set_to_identity(z.view);
  engine.substitute({r.view.t(), true}, z.view);
  // Both norms are taken of the matrix scaled by its first entry, to keep their squares in range.
  const Real<T> unit = magnitude(r.view(0, 0));
  const double largest = norm_bound(r.view, 1 / unit), least = 1 / norm_bound(z.view, unit);
  const double cutoff = options.atol / unit + options.relative(shape) * largest;
  Index rank = n;
  if (!(least > cutoff + options.noise * largest)) {
    const Scratch<Real<T>> values(n);
    set_to_identity(z.view);
    rank = solve_by_svd(engine, r.view.t(), z.view, values.data(), a, shape, options);
  }
  // Each entry of x is at most the norm of a column of z.
  if (rank < 0 || !is_finite(2 * one_norm(z.view))) return -1;
  qr.expand(z.view, x.t());
  conjugate_in_place(x);
  return rank;
}

template <class T>
Index invert_by_lapack(const Lapack& library, Matrix<T> a, Matrix<T> x, const Operand& shape,
                       const RankOptions& options) {
  const Index m = a.rows, n = a.cols, least = std::min(m, n);
  const Scratch<Real<T>> values(least);
  const Scratch<T> vectors((m + n) * least);
  const Svd<T> parts{values.data(), Matrix<T>::by_columns(vectors.data(), m, least),
                     Matrix<T>::by_columns(vectors.data() + m * least, least, n)};
  const Index rank = svd_by_lapack(library, a, parts) ? rank_of(values.data(), shape, options) : -1;
  if (rank <= 0) return fill_with_zeros(x), rank;
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < rank; ++i) parts.vh(i, j) /= values[i];
  }
  lapack::multiply(library, x.t(), parts.u.col_range(0, rank), parts.vh.row_range(0, rank));
  conjugate_in_place(x);
  return all_finite(x) ? rank : -1;
}

void pinv(const Job& job, const RankOptions& options) {
  for_each_matrix(job, [&]<class T>(const Engine<T>& engine, Index position) {
    const auto a = matrix_of<T>(job, 0, position), x = matrix_of<T>(job, 1, position);
    const Operand& shape = job.operands[0];
    const Index rank = engine.library     ? invert_by_lapack(*engine.library, a, x, shape, options)
                       : a.rows >= a.cols ? invert_by_qr(engine, a, x, shape, options)
                                          : invert_by_qr(engine, a.t(), x.t(), shape, options);
    if (job.operands.size() == 3) *matrix_of<Rank>(job, 2, position).data = rank;
    return rank >= 0;
  });
}

const Export<lstsq> exported_lstsq("lstsq", takes_all);
const Export<pinv> exported_pinv("pinv", takes_all);

}  // namespace
}  // namespace linwise
