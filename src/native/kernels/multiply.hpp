// Matrix products. `multiply` chooses among the others.
#pragma once

#include "job.hpp"
#include "support/matrix.hpp"
#include "support/scalar.hpp"

namespace linwise {

enum class Update { kAssign, kAdd, kSubtract };
enum class Part { kAll, kLower, kUpper };
enum class Factor { kNeither, kA, kB };

// c = a b, c += a b or c -= a b. c has contiguous rows or columns and overlaps neither factor.
template <class T>
struct Product {
  Matrix<T> c, a, b;
  Update update;
  Part part = Part::kAll;  // Only this part of c is touched.
  Index diagonal = 0;      // The column in which the part's diagonal crosses row 0.
  Factor conjugated = Factor::kNeither;

  Product t() const {
    const Part flipped = part == Part::kLower ? Part::kUpper : Part::kLower;
    const Factor other = conjugated == Factor::kA ? Factor::kB : Factor::kA;
    return {c.t(),
            b.t(),
            a.t(),
            update,
            part == Part::kAll ? part : flipped,
            -diagonal,
            conjugated == Factor::kNeither ? conjugated : other};
  }
  Product row_range(Index i, Index count) const {
    return {
        c.row_range(i, count), a.row_range(i, count), b, update, part, diagonal + i, conjugated};
  }
  Product col_range(Index j, Index count) const {
    return {c.col_range(j, count), a,         b.col_range(j, count), update, part,
            diagonal - j,          conjugated};
  }
  // Only its sizes and strides may be read.
  Product whole(const Tuning& tuning) const {
    Product all = *this;
    if (tuning.whole_cols) all.c.cols = all.b.cols = tuning.whole_cols;
    return all;
  }
  // Ranges after the first add to what the earlier ones left.
  Product depth_range(Index k, Index count) const {
    const Update later = k > 0 && update == Update::kAssign ? Update::kAdd : update;
    return {c, a.col_range(k, count), b.row_range(k, count), later, part, diagonal, conjugated};
  }
  // Of real numbers.
  double multiply_adds() const {
    const Index each = a.cols * kParts<T> * kParts<T>;
    return static_cast<double>(c.rows * c.cols) * each / (part == Part::kAll ? 1 : 2);
  }
};

template <class V>
V updated(V old, V product, Update update) {
  if (update == Update::kAssign) return product;
  return update == Update::kAdd ? old + product : old - product;
}

// Unless they subtract, these two return false if an entry that they wrote is not finite.
template <class T>
bool multiply(const Product<T>& product, const Tuning& tuning);

// Cache-blocked and register-tiled.
template <class T>
bool gemm(Product<T> product, const Tuning& tuning);

constexpr Index kPointSide = 4;

// c = a b, for a vector's worth of rows or more, and a b of at most kPointSide rows and columns. a
// and c are dense, or have contiguous columns. Returns whether c is finite.
template <class R>
bool multiply_points(Matrix<R> c, Matrix<R> a, Matrix<R> b);

// With more columns the arithmetic, not the reading of a, is the cost.
template <class T>
constexpr Index kSkinnyCols = 4 / kParts<T>;

// Reads a once, at memory speed. Needs at most kSkinnyCols columns, contiguous in b and c, and
// contiguous rows or columns in a. Allocates nothing, and conjugates neither factor.
template <class T>
void skinny_product(const Product<T>& product);

}  // namespace linwise
