// Halves the triangle until the pieces are small, which leaves nearly all the work to products
// (Gustavson, Recursion leads to automatic variable blocking, 1997).
//
// No block is inverted, so each column solves (A + E) x = b with |E| <= gamma(n) |A|, as in any
// order of substitution (Higham, theorem 8.5).
#include "kernels/substitute.hpp"

#include "kernels/tile.hpp"
#include "support/parallel.hpp"

namespace linwise {
namespace {

template <class T>
void substitute_by_halves(Triangle<T> a, Matrix<T> x, const Tuning& tuning) {
  const Index n = a.size();
  if (n <= kTrsmRows) return trsm(a, x);
  const auto solve = [&](Index done, Index count) {
    const Index first = a.first_row(done, count);
    substitute_by_halves(a.diagonal_block(first, count), x.row_range(first, count), tuning);
  };
  // 48 rows are a whole number of tiles for every instruction set.
  const Index half = split_point(n, 48);
  solve(0, half);
  multiply(elimination(a, x, 0, half, half, n - half), tuning);
  solve(half, n - half);
}

}  // namespace

template <class T>
void substitute(Triangle<T> a, Matrix<T> x, const Tuning& tuning) {
  if (x.cols <= kSkinnyCols<T> && a.matrix.has_contiguous_lines()) return trsv(a, x, tuning);
  constexpr Index kGrain = kTileCols<T>;
  const double work = static_cast<double>(x.rows * x.cols) * x.rows * kParts<T> * kParts<T> / 2;
  const int threads = threads_for(work, kMultiplyAddsPerThread, tuning.threads);
  // Columns are independent, but each thread then reads all of a, so there must be enough.
  if (x.cols < std::clamp<Index>(x.rows / 8, kGrain, 128) * threads) {
    return substitute_by_halves(a, x, tuning);
  }
  const auto solve_columns = [&](Index first, Index count) {
    substitute_by_halves(a, x.col_range(first, count), tuning.serial());
  };
  parallel_ranges(x.cols, kGrain, threads, solve_columns,
                  static_cast<int>(std::clamp<Index>(x.cols / (384 * threads), 1, 8)));
}

#define INSTANTIATE(T) template void substitute(Triangle<T>, Matrix<T>, const Tuning&);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
