// Drivers copy, check and compose; the engine does their arithmetic, by our kernels or LAPACK's.
#pragma once

#include "drivers/lapack.hpp"
#include "kernels/cholesky.hpp"
#include "kernels/lu.hpp"
#include "kernels/scan.hpp"
#include "kernels/substitute.hpp"
#include "support/parallel.hpp"
#include "support/sizes.hpp"

namespace linwise {

template <class T>
struct Engine {
  const Lapack* library;
  Tuning tuning;

  int threads() const { return tuning.threads; }
  Engine serial() const { return {library, tuning.serial()}; }

  // With `conjugated`, solves with the conjugate of the triangle.
  void substitute(Triangle<T> a, Matrix<T> x, bool conjugated = false) const {
    if (conjugated) conjugate_in_place(x);
    library ? lapack::substitute(*library, a, x) : linwise::substitute(a, x, tuning);
    if (conjugated) conjugate_in_place(x);
  }

  bool cholesky(Matrix<T> a) const {
    if (!library) return linwise::cholesky(a, tuning);
    return lapack::on_lower_triangle(*library, kPotrf, a) && has_sound_diagonal(a);
  }

  // A column-major square, as the layout that `lu` needs: ours works along rows.
  Matrix<T> room_for_lu(Matrix<T> square) const { return library ? square : square.t(); }

  void lu(Matrix<T> a, Pivot* pivots) const {
    library ? lapack::lu(*library, a, pivots) : linwise::lu(a, pivots, tuning);
  }

  // Applies the inverse of L L^H.
  void solve_with_cholesky(Matrix<T> factor, Matrix<T> x) const {
    substitute({factor, true}, x);
    substitute({factor.t(), false}, x, true);
  }

  // Applies the inverse of P L U, of its transpose, or of its conjugate transpose.
  void solve_with_lu(Matrix<T> factors, const Pivot* pivots, Matrix<T> x, bool transposed,
                     bool conjugated) const {
    const Triangle<T> lower{factors, true, true}, upper{factors, false};
    if (!transposed) exchange_rows(x, pivots, x.rows, false, threads());
    substitute(transposed ? upper.t() : lower, x, conjugated);
    substitute(transposed ? lower.t() : upper, x, conjugated);
    if (transposed) exchange_rows(x, pivots, x.rows, true, threads());
  }
};

// Doubts each matrix for which body(engine, position) is false. The threads share out a long stack,
// and work together on each matrix of a short one.
template <class Body>
void for_each_matrix(const Job& job, Body body) {
  with_scalar(job, [&]<class T>(T) {
    const int threads = job.count >= 2 * job.tuning.threads ? job.tuning.threads : 1;
    const Engine<T> engine{job.lapack, threads > 1 ? job.tuning.serial() : job.tuning};
    parallel_ranges(job.count, 1, threads, [&](Index first, Index count) {
      for (Index position = first; position < first + count; ++position) {
        if (!body(engine, position)) job.doubt(position);
      }
    });
  });
}

}  // namespace linwise
