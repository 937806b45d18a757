// Solves a tile's width of columns at a time: each tile takes the product with the rows above it
// and then substitutes in registers (Goto and van de Geijn, High-performance implementation of the
// level-3 BLAS, 2008). The bound is that of substitute.cpp, with one more rounding for the
// reciprocals.
#include "kernels/copy.hpp"
#include "kernels/substitute.hpp"
#include "kernels/tile.hpp"
#include "support/sizes.hpp"

namespace linwise {
namespace {

template <class T>
struct Panel {
  Matrix<T> lower;
  T* first_row;
  Index stride;
  const T* reciprocals;  // Of the diagonal. Null if one overflowed, and we must divide.
};

template <class T, Index Rows>
[[gnu::noinline]] void solve_tile(const Panel<T>& panel, Index top) {
  Tile<T, Rows> tile(panel.lower.row_range(top, Rows), panel.first_row, panel.stride, top);
  const Matrix<T> corner = panel.lower.block(top, top, Rows, Rows);
  const auto at = [&](Index i, Index v) {
    return panel.first_row + (top + i) * panel.stride + v * kLanes<T>;
  };
  auto& x = tile.sums;
  tile.each([&](Index i, Index v) { x[i][v] = load(at(i, v)) - x[i][v]; });
  LINWISE_UNROLL for (Index k = 0; k < Rows; ++k) {
    if (panel.reciprocals) [[likely]] {
      x[k][0] *= panel.reciprocals[top + k], x[k][1] *= panel.reciprocals[top + k];
    } else {
      x[k][0] /= corner(k, k), x[k][1] /= corner(k, k);
    }
    LINWISE_UNROLL for (Index i = k + 1; i < Rows; ++i) {
      x[i][0] -= corner(i, k) * x[k][0], x[i][1] -= corner(i, k) * x[k][1];
    }
  }
  tile.each([&](Index i, Index v) { store(at(i, v), x[i][v]); });
}

}  // namespace

template <class T>
void trsm(Triangle<T> a, Matrix<T> x) {
  constexpr Index kWidth = kTileCols<T>;
  const Index n = a.size();
  // Far-apart lines of a compete for a few cache sets, which matters if they are read often.
  const Index spacing = std::max(std::abs(a.matrix.row_stride), std::abs(a.matrix.col_stride));
  const bool compact = spacing <= 2 * kTrsmRows || x.cols < 2 * n;
  const CopyUnless near(compact, a.matrix);
  // An upper triangle read backwards is a lower one.
  const Matrix<T> lower = a.lower ? near.view : near.view.reversed();

  T reciprocals[kTrsmRows];
  bool overflowed = false;
  for (Index i = 0; i < n; ++i) {
    reciprocals[i] = a.unit_diagonal ? 1 : 1 / lower(i, i);
    overflowed |= !std::isfinite(reciprocals[i]);
  }

  alignas(kVectorBytes) T buffer[kTrsmRows * kWidth];
  for (Index j = 0; j < x.cols; j += kWidth) {
    const Matrix<T> columns = x.col_range(j, kWidth);
    const bool in_place =
        columns.cols == kWidth && x.has_contiguous_rows() && x.row_stride <= kTrsmRows;
    const Matrix<T> work = in_place ? columns : Matrix<T>{buffer, n, columns.cols, kWidth, 1};
    if (columns.cols < kWidth) std::fill_n(buffer, n * kWidth, T{});
    if (!in_place) copy(columns, work);
    const Matrix<T> ordered = a.lower ? work : work.upside_down();
    const Panel<T> panel{lower, ordered.data, ordered.row_stride,
                         overflowed ? nullptr : reciprocals};
    // The short tile goes first, where there is no product to take.
    const Index head = (n - 1) % kTileRows + 1;
    with_fixed<1, kTileRows>(head, [&](auto rows) { solve_tile<T, rows>(panel, 0); });
    for (Index top = head; top < n; top += kTileRows) solve_tile<T, kTileRows>(panel, top);
    if (!in_place) copy(work, columns);
  }
}

#define INSTANTIATE(T) template void trsm(Triangle<T>, Matrix<T>);
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
