// Many points times a tiny matrix. A row would leave most of a vector idle, so each lane takes one.
// The bound is that of gemm.cpp.
#include "kernels/multiply.hpp"
#include "support/simd.hpp"
#include "support/sizes.hpp"

namespace linwise {
namespace {

// For whole vectors of rows.
template <class R, Index Depth, Index Cols>
[[gnu::noinline]] bool multiply_whole(Matrix<R> c, Matrix<R> a, Matrix<R> b) {
  constexpr Index kWidth = kLanes<R>;
  Vec<R> weights[Depth][Cols];
  LINWISE_UNROLL for (Index e = 0; e < Depth * Cols; ++e) {
    weights[e / Cols][e % Cols] = splat(b(e / Cols, e % Cols));
  }
  FiniteCheck<Vec<R>> check;
  for (Index i = 0; i < a.rows; i += kWidth) {
    Vec<R> given[Depth], sums[Cols], packed[kPointSide];
    if (Depth == 1 || a.has_contiguous_columns()) {
      LINWISE_UNROLL for (Index k = 0; k < Depth; ++k) given[k] = load(a.at(i, k));
    } else {
      LINWISE_UNROLL for (Index k = 0; k < Depth; ++k) packed[k] = load(a.at(i, 0) + k * kWidth);
      transpose_packed<kWidth, Depth>(packed, given);
    }
    LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) {
      sums[j] = Vec<R>{};
      LINWISE_UNROLL for (Index k = 0; k < Depth; ++k) sums[j] += given[k] * weights[k][j];
      check.add(sums[j]);
    }
    if (Cols == 1 || c.has_contiguous_columns()) {
      LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) store(c.at(i, j), sums[j]);
    } else {
      transpose_packed<Cols, kWidth>(sums, packed);
      LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) store(c.at(i, 0) + j * kWidth, packed[j]);
    }
  }
  return check.passed();
}

}  // namespace

template <class R>
bool multiply_points(Matrix<R> c, Matrix<R> a, Matrix<R> b) {
  return with_fixed<1, kPointSide>(b.rows, [&](auto depth) {
    return with_fixed<1, kPointSide>(b.cols, [&](auto cols) {
      const auto multiply_rows = [&](Index first, Index count) {
        return multiply_whole<R, depth, cols>(c.row_range(first, count), a.row_range(first, count),
                                              b);
      };
      // The last vector overlaps the one before.
      const bool is_finite = multiply_rows(0, a.rows / kLanes<R> * kLanes<R>);
      return multiply_rows(a.rows - kLanes<R>, kLanes<R>) && is_finite;
    });
  });
}

#define INSTANTIATE(R) template bool multiply_points(Matrix<R>, Matrix<R>, Matrix<R>);
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
