// The ops that return factors, or the determinant read off them.
#include "drivers/engine.hpp"
#include "kernels/determinant.hpp"
#include "kernels/lost_pivot.hpp"
#include "task_options.hpp"

namespace linwise {
namespace {

// See `kGradedRows`. A zero in the corner hints at a band or at blocks, which turning would spoil.
template <class T>
bool is_better_transposed(Matrix<T> a, int threads) {
  if (reach_below_diagonal(a.t()) == 0) return true;
  if (a(a.rows - 1, 0) == T{}) return false;
  const Real<T> rows = column_spread(a.t(), threads);
  return rows > kGradedRows && rows > kGradedRows * column_spread(a, threads);
}

void cholesky(const Job& job, const TriangleOptions& options) {
  for_each_matrix(job, [&]<class T>(const Engine<T>& engine, Index position) {
    auto a = matrix_of<T>(job, 0, position), factor = matrix_of<T>(job, 1, position);
    if (options.check_finite && !all_finite(a, engine.threads())) return false;
    // a = U^H U transposes to a^T = U^T (U^T)^H, a lower factorisation.
    if (!options.lower) a = a.t(), factor = factor.t();
    copy_lower(a, factor, engine.threads());
    return engine.cholesky(factor) && !cholesky_lost_a_pivot(a, factor);
  });
}

void lu_factor(const Job& job, const NoOptions&) {
  for_each_matrix(job, [&]<class T>(const Engine<T>& engine, Index position) {
    const auto result = matrix_of<T>(job, 1, position);
    const bool is_square = result.rows == result.cols;
    std::optional<ScratchMatrix<T>> oblong;
    const auto factors = is_square || engine.library
                             ? engine.room_for_lu(result)
                             : oblong.emplace(result.cols, result.rows).view.t();
    copy(matrix_of<T>(job, 0, position), factors, engine.threads());
    engine.lu(factors, matrix_of<Pivot>(job, 2, position).data);
    // Elimination never makes a bad entry finite again, so this checks the input too.
    if (!has_sound_diagonal(factors) || !all_finite(factors, engine.threads())) return false;
    // LAPACK's factors are the namesake's own.
    if (engine.library) return true;
    if (lu_lost_a_pivot(factors, engine.threads())) return false;
    is_square ? transpose_in_place(result, engine.threads())
              : copy(factors, result, engine.threads());
    return true;
  });
}

void det(const Job& job, const NoOptions&) {
  for_each_matrix(job, [&]<class T>(const Engine<T>& engine, Index position) {
    auto a = matrix_of<T>(job, 0, position);
    if (!wants_logarithm(job)) a = a.t();
    if (is_better_transposed(a, engine.threads())) a = a.t();
    const ScratchMatrix<T> room(a.rows, a.rows);
    const Matrix<T> factors = engine.room_for_lu(room.view);
    const Scratch<Pivot> pivots(a.rows);
    copy(a, factors, engine.threads());
    engine.lu(factors, pivots.data());
    const auto diagonal = [&](Index i) { return factors(i, i); };
    if (lu_lost_a_pivot(factors, engine.threads())) return false;
    Determinant<T> determinant;
    for (Index i = 0; i < a.rows; ++i) {
      // OpenBLAS does not divide by a subnormal pivot.
      if (std::fpclassify(magnitude(diagonal(i))) == FP_SUBNORMAL) return false;
      determinant.multiply(pivots[i] == i ? diagonal(i) : -diagonal(i));
    }
    return all_finite(factors, engine.threads()) && determinant.write(job, position);
  });
}

const Export<cholesky> exported_cholesky("cholesky", takes_all);
const Export<lu_factor> exported_lu_factor("lu_factor", takes_all);
const Export<det> exported_det("det", takes_all);

}  // namespace
}  // namespace linwise
