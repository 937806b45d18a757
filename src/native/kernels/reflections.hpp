// A = Q R by Householder reflections, with LAPACK's signs, for one matrix.
#pragma once

#include "kernels/lu.hpp"
#include "kernels/panel.hpp"
#include "support/scratch.hpp"

namespace linwise {

template <class T>
struct QrProblem {
  Matrix<T> a;
  Matrix<T> b{};           // Further columns, which become Q^H b.
  Pivot* order = nullptr;  // Asks for column pivoting, and receives the columns' order.
  int threads = 1;
};

template <class T>
class Reflections {
 public:
  // It may keep its work in `room`, a column-major matrix that `expand` will be asked to fill.
  explicit Reflections(const QrProblem<T>& problem, Matrix<T> room = {});

  // The same in two steps, so that one thread can find the memory and another do the work.
  Reflections(Index rows, Index a_cols, Index b_cols, int threads, Matrix<T> room = {});
  void factor(const QrProblem<T>& problem);

  // Takes reflections that were made elsewhere, as LAPACK stores them, for `expand`.
  Reflections(Matrix<T> packed, const T* taus, int threads);

  // Whether a and b were, and R is. If not, the other results are meaningless.
  bool is_finite() const { return is_finite_; }

  // After `factor`.
  bool has_faint_pivot() const {
    return std::ranges::any_of(std::span(panels_.data(), ceil_div(rank_, kWidth)),
                               &Panel<T>::has_faint_pivot);
  }

  // The leading rows of [R, Q^H b].
  void write_triangle(Matrix<T> r) const;

  // Adds to `sums` the squared norm of each column of Q^H b below R.
  void add_residues(Real<T>* sums) const;

  // As LAPACK stores them: each v under R's diagonal.
  void write_raw(Matrix<T> packed) const;
  void write_taus(T* taus) const;

  // target = Q [corner, 0; 0, I]. An empty corner gives the leading columns of Q. It may be the
  // target's own corner.
  void expand(Matrix<T> corner, Matrix<T> target) const;

 private:
  static constexpr Index kWidth = kPackLanes<T>;

  bool load(Panel<T>& panel, const QrProblem<T>& problem) const;
  bool finish(Panel<T>& panel) const;
  void factor_in_strips(const QrProblem<T>& problem);
  void factor_with_pivoting(const QrProblem<T>& problem);

  const Index rows_, rank_, a_cols_, cols_, panel_count_, stride_, borrowed_;
  const int threads_;
  const Scratch<Panel<T>> panels_;
  const Scratch<Pack<T>> memory_;
  bool is_finite_ = true;
};

}  // namespace linwise
