// Matrix products. `multiply` chooses among the others.
#pragma once

#include "support/matrix.hpp"

namespace linwise {

enum class Update { kAssign, kAdd, kSubtract };
enum class Part { kAll, kLower, kUpper };

// c = a b, c += a b or c -= a b. c has contiguous rows or columns and overlaps neither factor.
template <class T>
struct Product {
  Matrix<T> c, a, b;
  Update update;
  Part part = Part::kAll;  // Only this part of c is touched. Real products only.
  Index diagonal = 0;      // The column in which the part's diagonal crosses row 0.

  Product t() const {
    const Part flipped = part == Part::kLower ? Part::kUpper : Part::kLower;
    return {c.t(), b.t(), a.t(), update, part == Part::kAll ? part : flipped, -diagonal};
  }
  Product row_range(Index i, Index count) const {
    return {c.row_range(i, count), a.row_range(i, count), b, update, part, diagonal + i};
  }
  Product col_range(Index j, Index count) const { return t().row_range(j, count).t(); }
  // Ranges after the first add to what the earlier ones left.
  Product depth_range(Index k, Index count) const {
    const Update later = k > 0 && update == Update::kAssign ? Update::kAdd : update;
    return {c, a.col_range(k, count), b.row_range(k, count), later, part, diagonal};
  }
  double multiply_adds() const {
    return static_cast<double>(c.rows * c.cols) * a.cols / (part == Part::kAll ? 1 : 2);
  }
};

template <class V>
V updated(V old, V product, Update update) {
  if (update == Update::kAssign) return product;
  return update == Update::kAdd ? old + product : old - product;
}

template <class T>
void multiply(const Product<T>& product, const Tuning& tuning);

// Cache-blocked and register-tiled, for real T.
template <class T>
void gemm(Product<T> product, const Tuning& tuning);

// With more columns the arithmetic, not the reading of a, is the cost.
constexpr Index kSkinnyCols = 4;

// Reads a once, at memory speed, for real T. Needs at most kSkinnyCols columns, contiguous in b
// and c, and contiguous rows or columns in a. Allocates nothing.
template <class T>
void skinny_product(const Product<T>& product);

}  // namespace linwise
