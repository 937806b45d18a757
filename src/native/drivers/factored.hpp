// A square matrix made ready for `solve` and `inv`, in the cheapest form its structure allows.
#pragma once

#include <optional>

#include "drivers/engine.hpp"
#include "task_options.hpp"

namespace linwise {

enum class Form { kDiagonal, kTriangular, kCholesky, kLu };

template <class T>
class Factored {
 public:
  Factored(const Engine<T>& engine, Index n) : pivots(n), engine_(engine) {}

  // Returns false if the matrix is not finite, singular, or better left to SciPy.
  bool prepare(Matrix<T> a, const StructureOptions& options) {
    if (options.assume == Assume::kNothing) {
      const int below = reach_below_diagonal(a), above = reach_below_diagonal(a.t());
      if (below == 0 || above == 0) return use_as_it_is(a, below, above);
      // SciPy has a linear-time solver for these.
      if (below == 1 && above == 1 && a.rows > kSmallestWorthTridiagonal) return false;
    }
    const Matrix<T> room = storage_.emplace(a.rows, a.rows).view,
                    for_lu = engine_.room_for_lu(room);
    if (options.assume == Assume::kNothing || options.assume == Assume::kGeneral) {
      is_hermitian = options.assume == Assume::kNothing && is_symmetric(a, true, engine_.threads());
      return measure(a) &&
             ((is_hermitian && factor_by_cholesky(a, room)) || factor_by_lu(a, for_lu));
    }
    if (options.check_finite && !all_finite(a, engine_.threads())) return false;
    copy(a, factors = options.assume == Assume::kPositive ? room : for_lu, engine_.threads());
    is_hermitian = options.assume != Assume::kSymmetric;
    mirror_lower(options.lower ? factors : factors.t(), is_hermitian, engine_.threads());
    return measure(factors) && (options.assume == Assume::kPositive ? factor_by_cholesky(room, room)
                                                                    : factor_by_lu(for_lu, for_lu));
  }

  void solve(const Engine<T>& engine, Matrix<T> x, bool adjoint) const {
    switch (form) {
      case Form::kDiagonal:
        for (Index i = 0; i < x.rows; ++i) {
          const T divisor = adjoint ? conjugate(factors(i, i)) : factors(i, i);
          for (Index j = 0; j < x.cols; ++j) x(i, j) /= divisor;
        }
        return;
      case Form::kTriangular:
        return engine.substitute(adjoint ? triangle().t() : triangle(), x, adjoint);
      case Form::kCholesky:
        return engine.solve_with_cholesky(factors, x);
      case Form::kLu:
        return engine.solve_with_lu(factors, pivots.data(), x, adjoint, adjoint);
    }
  }

  Triangle<T> triangle() const { return {factors, lower_}; }

  Form form = Form::kLu;
  Matrix<T> factors{};  // The caller's own matrix in the first two forms.
  const Scratch<Pivot> pivots;
  Real<T> norm = 0;
  bool is_hermitian = false;

 private:
  // Below this a dense factorisation is quicker than a call of SciPy.
  static constexpr Index kSmallestWorthTridiagonal = 64;

  bool measure(Matrix<T> a) {
    norm = one_norm(a, engine_.threads());
    return std::isfinite(norm);
  }

  bool use_as_it_is(Matrix<T> a, int below, int above) {
    form = below == above ? Form::kDiagonal : Form::kTriangular;
    factors = a;
    lower_ = above == 0;
    const Matrix<T> diagonal{a.data, 1, a.rows, 1, a.row_stride + a.col_stride};
    return has_sound_diagonal(a) && measure(form == Form::kDiagonal ? diagonal : a);
  }

  bool factor_by_cholesky(Matrix<T> a, Matrix<T> room) {
    form = Form::kCholesky;
    return engine_.cholesky(a, factors = room);
  }

  bool factor_by_lu(Matrix<T> a, Matrix<T> room) {
    form = Form::kLu;
    engine_.lu(a, factors = room, pivots.data());
    return has_sound_diagonal(factors);
  }

  const Engine<T>& engine_;
  std::optional<ScratchMatrix<T>> storage_;
  bool lower_ = true;
};

}  // namespace linwise
