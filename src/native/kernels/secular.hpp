// The eigenvalues and eigenvectors of diag(poles) + rho z z^T.
#pragma once

#include "support/scratch.hpp"
#include "support/simd.hpp"

namespace linwise {

class Secular {
 public:
  static constexpr Index kWidth = kLanes<double>;

  // There are two poles or more, ascending and distinct. z has no zeros and a length of 1 at most,
  // rho is positive, and the matrix has a norm near 1. Both arrays must outlive the solver.
  Secular(Index count, const double* poles, const double* z, double rho);

  // Finds the values, to that relative precision. False if the iteration fails.
  bool solve(double epsilon, int threads);

  double value(Index j) const { return origins_[j] + offsets_[j]; }

  // Writes the vectors from number `first`, a multiple of kWidth. Row i of the contiguous rows of
  // `vectors` gets entry order[i]. They are written kWidth columns at a time.
  template <class R>
  void write_vectors(Index first, const Index* order, Matrix<R> vectors) const;

 private:
  bool find_roots(Index first, double epsilon);
  void fit_z(Index first);

  const Index count_;
  const double *const poles_, *const z_;
  const double rho_;
  // A value is kept as an offset from its nearest pole, so its distance from each keeps its digits.
  const Scratch<double> origins_, offsets_, fitted_z_;
};

}  // namespace linwise
