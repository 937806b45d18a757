// The block of a product that lives in registers; the inner loop of products and of trsm.
#pragma once

#include "kernels/multiply.hpp"
#include "support/sizes.hpp"
#include "support/zipped.hpp"

namespace linwise {

// As many rows as leave a few registers for the operands.
template <class T>
constexpr Index kTileRows = (kRegisters == 32     ? 12
                             : kVectorBytes == 32 ? 6
                                                  : 4) /
                            kParts<T>;

template <class T>
constexpr Index kTileCols = 2 * kLanes<T>;

template <class T, Index Rows, Index Vectors>
struct Tile {
  WeightedSum<T> sums[Rows][Vectors];

  // a is Rows by depth, in any layout. read(row, v) loads a vector from one of b's rows.
  template <class Read>
  LINWISE_INLINE Tile(Matrix<T> a, const T* b, Index b_stride, Index depth, Read read) {
    each([&](Index i, Index v) { sums[i][v] = {}; });
    // An offset for each row would take more registers than x86 has, so rows share them in fours.
    constexpr Index kFours = ceil_div(Rows, 4);
    const T* columns[kFours];
    LINWISE_UNROLL for (Index f = 0; f < kFours; ++f) columns[f] = a.at(4 * f, 0);
#pragma GCC unroll 2
    for (Index k = 0; k < depth; ++k, b += b_stride) {
      Reals<T> row[Vectors];
      LINWISE_UNROLL for (Index v = 0; v < Vectors; ++v) row[v] = read(b, v);
      each([&](Index i, Index v) { sums[i][v].add(columns[i / 4][i % 4 * a.row_stride], row[v]); });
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

// Products that are evenly spaced in memory: along a strip of a large one, or through a stack.
struct Repeats {
  Index count, a_step, b_step, c_step;
  // Lines to be fetched from memory meanwhile: one in each repeat, and `pace` entries of it with
  // each term of the sums.
  const void* ahead = nullptr;
  Index ahead_lines = 0, ahead_step = 0, pace = 1;

  // The same, fetching entries that adjoin. Each repeat sums `depth` terms.
  Repeats fetching(const void* first, Index entries, Index depth) const {
    const Index each = ceil_div(entries, count * depth);
    return {count, a_step, b_step, c_step, first, count, each * depth, each};
  }
};

constexpr Repeats kOnce{1, 0, 0, 0};

// For products of at most one tile, or one last tile, with contiguous rows in b and c. `part` is
// ignored. Unless it subtracts, it returns whether all that it wrote is finite.
template <class T>
bool multiply_tiles(const Product<T>& first, const Repeats& repeats);

// The columns of a product's last tile. Where there are registers for it, a lone vector joins the
// two before it: by itself it would need a load for each multiplication.
template <class T>
constexpr Index last_tile_cols(Index cols) {
  const Index rest = cols % kTileCols<T>;
  const bool joins = kRegisters == 32 && rest > 0 && rest <= kLanes<T> && rest < cols;
  return joins ? rest + kTileCols<T> : rest;
}

// The next strip of a product that has this many rows left. Two middling strips beat a full one and
// a sliver, which would wait on latency.
template <class T>
constexpr Index strip_rows(Index left) {
  return left <= kTileRows<T> ? left : std::min(kTileRows<T>, ceil_div(left, 2));
}

// A larger b would not stay in L1 while the strips of a pass.
constexpr Index kLargestUnpacked = 64;

// Whole products, a tile at a time and read where they lie.
template <class T>
bool multiply_unpacked(const Product<T>& p, const Repeats& batch) {
  bool is_finite = true;
  const Index last_cols = last_tile_cols<T>(p.c.cols);
  Product<T> tile = p;
  for (Index i = 0; i < p.c.rows; i += tile.c.rows) {
    tile.a.data = p.a.at(i, 0);
    tile.c.rows = strip_rows<T>(p.c.rows - i);
    for (Index j = 0; j < p.c.cols; j += tile.c.cols) {
      tile.b.data = p.b.data + j, tile.c.data = p.c.at(i, j);
      tile.c.cols = p.c.cols - j == last_cols ? last_cols : kTileCols<T>;
      is_finite &= multiply_tiles(tile, batch);
    }
  }
  return is_finite;
}

}  // namespace linwise
