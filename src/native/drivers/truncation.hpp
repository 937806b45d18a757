// What `lstsq` and `pinv` share. QR reduces either to a square triangle. If that has full rank
// substitution finishes the job, as in LAPACK's gels; if not, its singular value decomposition
// does, as in gelsd. Both are backward stable (Higham, theorems 20.3 and 21.4).
#pragma once

#include "drivers/singular.hpp"
#include "kernels/qr.hpp"

namespace linwise {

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

// How many of these descending values are kept, or -1 if rounding error would decide that.
template <class R>
Index rank_of(const R* values, const Operand& a, const RankOptions& options) {
  const double cutoff = options.atol + options.relative(a) * values[0];
  Index rank = 0;
  while (rank < std::min(a.rows, a.cols) && values[rank] > cutoff) ++rank;
  return rank > 0 && values[rank - 1] <= options.noise * values[0] ? -1 : rank;
}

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

}  // namespace linwise
