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
  const T* reciprocals;  // Of the diagonal. Null if a real one overflowed, and we must divide.
};

template <class T, Index Rows, Index Vectors, bool IsFirst>
[[gnu::noinline]] void solve_tile(const Panel<T>& panel, Index top) {
  using Sums = Tile<T, Rows, Vectors>;
  const auto read = [](const T* row, Index v) { return load(row + v * kLanes<T>); };
  const Matrix<T> corner = panel.lower.block(top, top, Rows, Rows);
  T* const rows = panel.first_row + top * panel.stride;
  const Index stride = panel.stride;
  Reals<T> x[Rows][Vectors];
  if constexpr (IsFirst) {
    Sums::each([&](Index i, Index v) { x[i][v] = read(rows + i * stride, v); });
  } else {
    const Sums above(panel.lower.row_range(top, Rows), panel.first_row, stride, top, read);
    Sums::each(
        [&](Index i, Index v) { x[i][v] = read(rows + i * stride, v) - above.sums[i][v].total(); });
  }
  LINWISE_UNROLL for (Index k = 0; k < Rows; ++k) {
    LINWISE_UNROLL for (Reals<T>& entries : x[k]) {
      if (kIsComplex<T> || panel.reciprocals) [[likely]] {
        entries = multiple(panel.reciprocals[top + k], entries);
      } else {
        entries /= std::real(corner(k, k));
      }
    }
    LINWISE_UNROLL for (Index i = k + 1; i < Rows; ++i) {
      LINWISE_UNROLL for (Index v = 0; v < Vectors; ++v) {
        x[i][v] = minus_multiple(x[i][v], corner(i, k), x[k][v]);
      }
    }
  }
  Sums::each([&](Index i, Index v) { store(rows + i * stride + v * kLanes<T>, x[i][v]); });
}

template <class T, Index Vectors>
void solve_panel(const Panel<T>& panel) {
  // The short tile goes first, where there is no product to take.
  const Index n = panel.lower.rows, head = (n - 1) % kTileRows<T> + 1;
  with_fixed<1, kTileRows<T>>(head,
                              [&](auto rows) { solve_tile<T, rows, Vectors, true>(panel, 0); });
  for (Index top = head; top < n; top += kTileRows<T>) {
    solve_tile<T, kTileRows<T>, Vectors, false>(panel, top);
  }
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

  // Arrays of std::complex would be set to zero.
  Real<T> reciprocal_parts[kTrsmRows * kParts<T>];
  Reals<T> vectors[kTrsmRows * 2];
  T *const reciprocals = reinterpret_cast<T*>(reciprocal_parts), *const buffer =
                                                                     reinterpret_cast<T*>(vectors);
  bool overflowed = false;
  for (Index i = 0; i < n; ++i) {
    reciprocals[i] = a.unit_diagonal ? T{1} : reciprocal(lower(i, i));
    overflowed |= !kIsComplex<T> && !is_finite(reciprocals[i]);
  }

  for (Index j = 0; j < x.cols; j += kWidth) {
    const Matrix<T> columns = x.col_range(j, kWidth);
    const bool is_ragged = columns.cols % kLanes<T> != 0;
    const bool in_place = !is_ragged && x.has_contiguous_rows() && x.row_stride <= kTrsmRows;
    const Matrix<T> work = in_place ? columns : Matrix<T>{buffer, n, columns.cols, kWidth, 1};
    if (is_ragged) std::fill_n(buffer, n * kWidth, T{});
    if (!in_place) copy(columns, work);
    const Matrix<T> ordered = a.lower ? work : work.upside_down();
    const Panel<T> panel{lower, ordered.data, ordered.row_stride,
                         overflowed ? nullptr : reciprocals};
    columns.cols > kLanes<T> ? solve_panel<T, 2>(panel) : solve_panel<T, 1>(panel);
    if (!in_place) copy(work, columns);
  }
}

#define INSTANTIATE(T) template void trsm(Triangle<T>, Matrix<T>);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
