// The ops that return factors, or the determinant read off them.
#include "drivers/engine.hpp"
#include "kernel_list.hpp"
#include "kernels/condition.hpp"
#include "kernels/determinant.hpp"

namespace linwise {

bool cholesky(const Job& job) {
  return for_each_matrix(job, [&]<class T>(const Engine<T>& engine, Index position) {
    auto a = matrix_of<T>(job, 0, position), factor = matrix_of<T>(job, 1, position);
    if (job.flags.check_finite && !all_finite(a, engine.threads())) return false;
    // a = U^H U transposes to a^T = U^T (U^T)^H, a lower factorisation.
    if (!job.flags.lower) a = a.t(), factor = factor.t();
    copy_lower(a, factor, engine.threads());
    return engine.cholesky(factor);
  });
}

bool lu_factor(const Job& job) {
  return for_each_matrix(job, [&]<class T>(const Engine<T>& engine, Index position) {
    const auto factors = matrix_of<T>(job, 1, position);
    copy(matrix_of<T>(job, 0, position), factors, engine.threads());
    engine.lu(factors, matrix_of<Pivot>(job, 2, position).data);
    const auto diagonal = [&](Index i) { return factors(i, i); };
    if (is_lone_and_singular<T>(job, std::min(factors.rows, factors.cols), diagonal)) return false;
    // Elimination never makes a bad entry finite again, so this checks the input too.
    return has_sound_diagonal(factors) && all_finite(factors, engine.threads());
  });
}

bool det(const Job& job) {
  return for_each_matrix(job, [&]<class T>(const Engine<T>& engine, Index position) {
    const auto a = matrix_of<T>(job, 0, position);
    const ScratchMatrix<T> factors(a.rows, a.rows);
    const Scratch<Pivot> pivots(a.rows);
    // The transpose has the same determinant, and may be the cheaper one to copy.
    copy(a.has_contiguous_rows() ? a.t() : a, factors.view, engine.threads());
    engine.lu(factors.view, pivots.data());
    const auto diagonal = [&](Index i) { return factors.view(i, i); };
    if (is_lone_and_singular<T>(job, a.rows, diagonal)) return false;
    Determinant<T> determinant;
    for (Index i = 0; i < a.rows; ++i) {
      // OpenBLAS does not divide by a subnormal pivot.
      if (std::fpclassify(magnitude(diagonal(i))) == FP_SUBNORMAL) return false;
      determinant.multiply(pivots[i] == i ? diagonal(i) : -diagonal(i));
    }
    return all_finite(factors.view, engine.threads()) && determinant.write(job, position);
  });
}

}  // namespace linwise
