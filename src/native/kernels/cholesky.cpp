// Recursive Cholesky: factor one half, solve for the block below it, update and factor the rest.
#include "kernels/cholesky.hpp"

#include "kernels/substitute.hpp"
#include "support/simd.hpp"

namespace linwise {
namespace {

constexpr Index kLeaf = 16;

// Column by column, each held in registers. Columns are kept unscaled, as in L D L^T, so that the
// next one waits for a division alone and the square roots come off the critical path.
template <class T>
bool factor_leaf(Matrix<T> a) {
  constexpr Index kVectors = kLeaf / kLanes<T>;
  const Index n = a.rows;
  alignas(kVectorBytes) T columns[kLeaf][kLeaf] = {};
  T reciprocals[kLeaf];
  for (Index j = 0; j < n; ++j) {
    for (Index i = j; i < n; ++i) columns[j][i] = a(i, j);
  }
  for (Index j = 0; j < n; ++j) {
    Vec<T> column[kVectors];
    LINWISE_UNROLL for (Index v = 0; v < kVectors; ++v) {
      column[v] = load(columns[j] + v * kLanes<T>);
    }
    for (Index k = 0; k < j; ++k) {
      const T weight = columns[k][j] * reciprocals[k];
      LINWISE_UNROLL for (Index v = 0; v < kVectors; ++v) {
        column[v] -= weight * load(columns[k] + v * kLanes<T>);
      }
    }
    LINWISE_UNROLL for (Index v = 0; v < kVectors; ++v) {
      store(columns[j] + v * kLanes<T>, column[v]);
    }
    if (!(columns[j][j] > 0 && std::isnormal(columns[j][j]))) return false;
    reciprocals[j] = 1 / columns[j][j];
  }
  for (Index j = 0; j < n; ++j) {
    a(j, j) = std::sqrt(columns[j][j]);
    const T scale = 1 / a(j, j);
    for (Index i = j + 1; i < n; ++i) a(i, j) = columns[j][i] * scale;
  }
  return true;
}

}  // namespace

template <class T>
bool cholesky(Matrix<T> a, const Tuning& tuning) {
  const Index n = a.rows;
  if (n <= kLeaf) return factor_leaf(a);
  // The first part stops growing at the depth where products reach full speed.
  const Index half = std::min(split_point(n, kLeaf), tuning.depth_block), rest = n - half;
  const Matrix<T> top = a.block(0, 0, half, half), below = a.block(half, 0, rest, half),
                  corner = a.block(half, half, rest, rest);
  if (!cholesky(top, tuning)) return false;
  substitute<T>({top, true}, below.t(), tuning);
  gemm<T>({corner, below, below.t(), Update::kSubtract, Part::kLower}, tuning);
  return cholesky(corner, tuning);
}

#define INSTANTIATE(T) template bool cholesky(Matrix<T>, const Tuning&);
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
