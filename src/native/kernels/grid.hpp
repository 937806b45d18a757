// How the result of a product is cut into pieces for threads. No cut changes a bit of it.
#pragma once

#include "support/matrix.hpp"

namespace linwise {

struct Grid {
  Index height, width;  // Of a piece.
};

struct ProductCosts {
  Index rows, cols;
  Index grain;  // A piece's columns are a multiple of this.
  // Each piece copies its part of b, and reads or copies its part of a. That costs about as much as
  // this many more rows, and columns, of the product.
  Index rows_to_pack, cols_to_gather;

  Index of_piece(Grid piece) const {
    return (piece.height + rows_to_pack) * (piece.width + cols_to_gather);
  }
  Index in_all(Grid piece) const {
    return (rows + ceil_div(rows, piece.height) * rows_to_pack) *
           (round_up(cols, grain) + ceil_div(cols, piece.width) * cols_to_gather);
  }
};

// The cheapest pieces of which there are no more than that. Beyond two, the cuts may add no more
// than a fifth to the work, since the other cores may have work of their own.
inline Grid cut_into(int most, const ProductCosts& costs) {
  const Grid whole{costs.rows, round_up(costs.cols, costs.grain)};
  Grid best = whole;
  for (int down = 1; down <= most; ++down) {
    for (int across = most / down; across > 0; --across) {
      const Grid piece{ceil_div(costs.rows, down),
                       round_up(ceil_div(costs.cols, across), costs.grain)};
      if (costs.of_piece(piece) > costs.of_piece(best)) break;
      if (down * across <= 2 || 5 * costs.in_all(piece) <= 6 * costs.in_all(whole)) best = piece;
    }
  }
  return best;
}

}  // namespace linwise
