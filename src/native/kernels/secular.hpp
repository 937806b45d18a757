// The eigenvalues and eigenvectors of diag(poles) + rho z z^T. Or else the singular values and
// vectors of diag(poles) with sqrt(rho) z^T for its first row: the same problem, in their squares.
#pragma once

#include "support/scratch.hpp"
#include "support/simd.hpp"

namespace linwise {

class Secular {
 public:
  static constexpr Index kWidth = kLanes<double>;
  enum Side { kLeft, kRight };  // Eigenvectors are right ones.

  // There are two poles or more, ascending and distinct. z has no zeros and a length of 1 at most,
  // rho is positive, and the matrix has a norm near 1. Both arrays must outlive the solver. For
  // singular values the first pole is zero.
  Secular(Index count, const double* poles, const double* z, double rho, bool is_squared);

  // Finds the values, to that relative precision. False if the iteration fails.
  bool solve(double epsilon, int threads);

  double value(Index j) const {
    return is_squared_ ? std::sqrt(squared(origins_[j]) + offsets_[j]) : origins_[j] + offsets_[j];
  }

  // Writes the vectors from number `first`, a multiple of kWidth. Row i of the contiguous rows of
  // `vectors` gets entry order[i]. They are written kWidth columns at a time.
  template <class R>
  void write_vectors(Side side, Index first, const Index* order, Matrix<R> vectors) const;

 private:
  template <bool IsSquared>
  bool find_roots(Index first, double epsilon);
  void fit_z(Index first);

  const Index count_;
  const double *const poles_, *const z_;
  const double rho_;
  const bool is_squared_;
  // A value is kept as an offset from its nearest pole, so its distance from each keeps its digits.
  const Scratch<double> origins_, offsets_, fitted_z_;
};

}  // namespace linwise
