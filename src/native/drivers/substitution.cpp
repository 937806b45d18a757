// The ops that solve with a given triangle or given factors.
#include "drivers/engine.hpp"
#include "kernel_list.hpp"

namespace linwise {

bool solve_triangular(const Job& job) {
  return for_each_matrix(job, [&]<class T>(const Engine<T>& engine, Index position) {
    const Flags& flags = job.flags;
    Triangle<T> a{matrix_of<T>(job, 0, position), flags.lower, flags.unit_diagonal};
    if (flags.transpose) a = a.t();
    const auto x = matrix_of<T>(job, 2, position);
    copy(matrix_of<T>(job, 1, position), x, engine.threads());
    // Our kernels skip no product, so a bad entry in the triangle always reaches x and the solve
    // is its own check: each entry is read once. BLAS may skip products with zero.
    if (flags.check_finite && !(engine.library ? all_finite(a.matrix, engine.threads())
                                               : unused_part_is_finite(a, engine.threads()))) {
      return false;
    }
    if (!flags.unit_diagonal && !has_sound_diagonal(a.matrix)) return false;
    engine.substitute(a, x, flags.conjugate);
    return all_finite(x, engine.threads());
  });
}

bool cho_solve(const Job& job) {
  return for_each_matrix(job, [&]<class T>(const Engine<T>& engine, Index position) {
    const auto factor = matrix_of<T>(job, 0, position), x = matrix_of<T>(job, 2, position);
    if (job.flags.check_finite && !all_finite(factor, engine.threads())) return false;
    copy(matrix_of<T>(job, 1, position), x, engine.threads());
    // The transpose of an upper factor is the lower factor of the conjugate matrix.
    if (!job.flags.lower) conjugate_in_place(x);
    engine.solve_with_cholesky(job.flags.lower ? factor : factor.t(), x);
    if (!job.flags.lower) conjugate_in_place(x);
    return all_finite(x, engine.threads());
  });
}

bool lu_solve(const Job& job) {
  return for_each_matrix(job, [&]<class T>(const Engine<T>& engine, Index position) {
    const auto given = matrix_of<Pivot>(job, 1, position);
    const auto x = matrix_of<T>(job, 3, position);
    // The private copy stays in range whatever another thread does to the caller's array.
    const Scratch<Pivot> pivots(x.rows);
    for (Index i = 0; i < x.rows; ++i) {
      pivots[i] = given(i, 0);
      if (pivots[i] < 0 || pivots[i] >= x.rows) return false;
    }
    copy(matrix_of<T>(job, 2, position), x, engine.threads());
    engine.solve_with_lu(matrix_of<T>(job, 0, position), pivots.data(), x, job.flags.transpose,
                         job.flags.conjugate);
    return all_finite(x, engine.threads());
  });
}

}  // namespace linwise
