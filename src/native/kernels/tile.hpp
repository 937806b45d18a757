// The block of a product that lives in registers; the inner loop of gemm and trsm.
#pragma once

#include "support/matrix.hpp"
#include "support/simd.hpp"
#include "support/sizes.hpp"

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
    // An offset for each row would take more registers than x86 has, so rows share them in fours.
    constexpr Index kFours = ceil_div(Rows, 4);
    const T* columns[kFours];
    LINWISE_UNROLL for (Index f = 0; f < kFours; ++f) columns[f] = a.at(4 * f, 0);
#pragma GCC unroll 2
    for (Index k = 0; k < depth; ++k, b += b_stride) {
      Vec<T> row[Vectors];
      LINWISE_UNROLL for (Index v = 0; v < Vectors; ++v) row[v] = load(b + v * kLanes<T>);
      each([&](Index i, Index v) { sums[i][v] += columns[i / 4][i % 4 * a.row_stride] * row[v]; });
      LINWISE_UNROLL for (Index f = 0; f < kFours; ++f) {
        const T* next = columns[f] + a.col_stride;
        asm("" : "+r"(next));  // Keeps the optimiser from merging the pointers again.
        columns[f] = next;
      }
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
