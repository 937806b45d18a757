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
ColumnShares share_columns(Matrix<T> x, int limit) {
  const double work = static_cast<double>(x.rows * x.cols) * x.rows * kParts<T> * kParts<T> / 2;
  int threads = threads_for(work, kMultiplyAddsPerThread, limit);
  // Columns are independent, but each piece reads all of a, so it must be wide enough.
  // Where that leaves most threads idle, they do better to share each product.
  const Index most = x.cols / std::clamp<Index>(x.rows / (16 * kParts<T>), kLanes<T>, 32);
  threads = 4 * most < threads ? 1 : static_cast<int>(std::clamp<Index>(most, 1, threads));
  const Index widest = std::clamp<Index>(x.rows / 3, 64, 384);
  const Index pieces = round_up(ceil_div(x.cols, widest), threads);
  return {round_up(ceil_div(x.cols, pieces), pieces > threads ? kTileCols<T> : kLanes<T>), threads};
}

template <class T>
void substitute(Triangle<T> a, Matrix<T> x, const Tuning& tuning) {
  const bool is_narrow = std::max(x.cols, tuning.whole_cols) <= kSkinnyCols<T>;
  if (is_narrow && a.matrix.has_contiguous_lines()) return trsv(a, x, tuning);
  const ColumnShares shares =
      tuning.threads > 1 ? share_columns(x, tuning.threads) : ColumnShares{x.cols, 1};
  if (shares.threads == 1) return substitute_by_halves(a, x, tuning);
  parallel_for(ceil_div(x.cols, shares.width), shares.threads, [&](Index task) {
    substitute_by_halves(a, x.col_range(task * shares.width, shares.width),
                         tuning.for_piece_of(x.cols));
  });
}

#define INSTANTIATE(T)                                 \
  template ColumnShares share_columns(Matrix<T>, int); \
  template void substitute(Triangle<T>, Matrix<T>, const Tuning&);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
