// Triangular solves: x becomes a^-1 x. `substitute` chooses among the others.
// x has contiguous rows or columns. Nothing outside the triangle is read.
#pragma once

#include "kernels/multiply.hpp"

namespace linwise {

template <class T>
void substitute(Triangle<T> a, Matrix<T> x, const Tuning& tuning);

// How the columns of a solve are divided: into pieces this wide, among this many threads.
struct ColumnShares {
  Index width;
  int threads;
};

template <class T>
ColumnShares share_columns(Matrix<T> x, int limit);

// For at most kSkinnyCols columns, and contiguous rows or columns in a.
template <class T>
void trsv(Triangle<T> a, Matrix<T> x, const Tuning& tuning);

// A tile's width of x this tall stays in L1, and fits on a small thread's stack.
constexpr Index kTrsmRows = 96;

// For at most kTrsmRows rows.
template <class T>
void trsm(Triangle<T> a, Matrix<T> x);

// What the `solved` rows reached from step `from` subtract from the `count` reached from step `to`.
template <class T>
Product<T> elimination(Triangle<T> a, Matrix<T> x, Index from, Index solved, Index to,
                       Index count) {
  const Index source = a.first_row(from, solved), target = a.first_row(to, count);
  return {x.row_range(target, count), a.matrix.block(target, source, count, solved),
          x.row_range(source, solved), Update::kSubtract};
}

}  // namespace linwise
