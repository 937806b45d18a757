// The block of a product that lives in registers; the inner loop of gemm and trsm.
#pragma once

#include "support/matrix.hpp"
#include "support/simd.hpp"

namespace linwise {

// As many rows as leave a few registers for the operands.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr Index kTileRows = 12;
#elif defined(__AVX2__)
constexpr Index kTileRows = 6;
#else
constexpr Index kTileRows = 4;
#endif

template <class T>
constexpr Index kTileCols = 2 * kLanes<T>;

template <class T, Index Rows, Index Vectors = 2>
struct Tile {
  Vec<T> sums[Rows][Vectors];

  // a is Rows by depth, in any layout. b has contiguous rows, `b_stride` apart.
  LINWISE_INLINE Tile(Matrix<T> a, const T* b, Index b_stride, Index depth) {
    each([&](Index i, Index v) { sums[i][v] = Vec<T>{}; });
    const T* column = a.data;
#pragma GCC unroll 2
    for (Index k = 0; k < depth; ++k, column += a.col_stride, b += b_stride) {
      Vec<T> row[Vectors];
      LINWISE_UNROLL for (Index v = 0; v < Vectors; ++v) row[v] = load(b + v * kLanes<T>);
      each([&](Index i, Index v) { sums[i][v] += column[i * a.row_stride] * row[v]; });
    }
  }

  template <class Body>
  LINWISE_INLINE static void each(Body body) {
    LINWISE_UNROLL for (Index i = 0; i < Rows; ++i) {
      LINWISE_UNROLL for (Index v = 0; v < Vectors; ++v) body(i, v);
    }
  }
};

}  // namespace linwise
