// Recursive Cholesky: factor one half, solve for the block below it, update and factor the rest
// (Gustavson, Recursion leads to automatic variable blocking, 1997).
//
// L L^T = A + E with |E| <= gamma(n + 1) |L| |L^T|, as for the textbook order, but for one more
// rounding where a reciprocal stands in for a division (Higham, theorem 10.3).
#include "kernels/cholesky.hpp"

#include "kernels/copy.hpp"
#include "kernels/substitute.hpp"
#include "support/simd.hpp"
#include "support/sizes.hpp"

namespace linwise {
namespace {

// A whole number of vectors for every type, and few enough that a column stays in registers.
constexpr Index kLeaf = 16;

// Column by column, each held in registers. Columns are kept unscaled, as in L D L^T, so that the
// next one waits for a division alone and the square roots come off the critical path.
template <class T>
[[gnu::flatten]] bool factor_leaf(Matrix<T> a) {
  constexpr Index kStep = kLanes<T>, kVectors = kLeaf / kStep;
  constexpr Fixed<kLeaf> kMost;
  const Index n = a.rows;
  alignas(kVectorBytes) T columns[kLeaf][kLeaf];
  T reciprocals[kLeaf] = {};
  if (n < kLeaf) std::fill_n(columns[0], n * kLeaf, T{});
  copy(a, {columns[0], n, n, 1, kLeaf});
  bool positive = true;
  repeat(kMost, 0, n, [&](Index j) {
    Vec<T> column[kVectors];
    const auto below = [&](auto body) { repeat(Fixed<kVectors>{}, j / kStep, kVectors, body); };
    below([&](Index v) { column[v] = load(columns[j] + v * kStep); });
    repeat(kMost, 0, j, [&](Index k) {
      const T weight = columns[k][j] * reciprocals[k];
      below([&](Index v) { column[v] -= weight * load(columns[k] + v * kStep); });
    });
    below([&](Index v) { store(columns[j] + v * kStep, column[v]); });
    positive &= columns[j][j] > 0 && std::isnormal(columns[j][j]);
    reciprocals[j] = 1 / columns[j][j];
  });
  repeat(kMost, 0, n, [&](Index j) {
    const T root = std::sqrt(columns[j][j]), scale = root * reciprocals[j];
    if (n == kLeaf && a.has_contiguous_columns()) {
      repeat(Fixed<kVectors>{}, j / kStep, kVectors, [&](Index v) {
        T* const target = a.at(0, j) + v * kStep;
        const auto below = lane_numbers<T>() > T(j - v * kStep);
        store(target, below ? load(columns[j] + v * kStep) * scale : load(target));
      });
    } else {
      repeat(kMost, j + 1, n, [&](Index i) { a(i, j) = columns[j][i] * scale; });
    }
    a(j, j) = root;
  });
  return positive;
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
