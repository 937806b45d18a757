// The singular values and vectors of an upper bidiagonal matrix, by iteration alone.
#pragma once

#include "kernels/bidiagonal_sweeps.hpp"
#include "support/exponents.hpp"
#include "support/scratch.hpp"

namespace linwise {

template <class R>
class BidiagonalQr {
 public:
  // With one more column than rows, the last column of V spans the null space.
  BidiagonalQr(Index n, Index cols);

  // d becomes the values, in no order. Entries must be near 1 at most. False if it does not
  // converge, or if entries that differ by less than `noise` decide a step.
  bool run(double* d, double* e, double noise);

  // Entries for which `unless_negligible` gives zero count as that.
  Matrix<R> u() const { return u_.view(); }
  Matrix<R> v() const { return v_.view(); }

 private:
  struct Columns {
    Vec<R>* data;
    Index rows, cols, height = ceil_div(rows, kLanes<R>);

    Matrix<R> view() const {
      return {reinterpret_cast<R*>(data), rows, cols, 1, height * kLanes<R>};
    }
    // Column p becomes cosine p + sine q, and column q becomes cosine q - sine p.
    void turn(Index p, Index q, R cosine, R sine) const;
  };

  void drop_last_column(double* d, double* e);
  bool iterate(double* d, double* e);
  void solve_pair(double* d, double g, Index first);
  void sweep(const BidiagonalBlock<R>& block, Index start, R shift);
  void mind_tie(double a, double b) { is_tied_ |= std::abs(std::abs(a) - std::abs(b)) < noise_; }

  const Index n_;
  const Scratch<Vec<R>> memory_;
  const Columns u_, v_;
  double noise_ = 0;
  bool is_tied_ = false;
};

}  // namespace linwise
