// Strided views. Transposing or reversing a view is free, so one algorithm serves every layout.
#pragma once

#include <algorithm>

#include "job.hpp"

namespace linwise {

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

template <class T>
struct Matrix {
  T* data;
  Index rows, cols, row_stride, col_stride;

  static Matrix by_rows(T* data, Index rows, Index cols) { return {data, rows, cols, cols, 1}; }
  static Matrix by_columns(T* data, Index rows, Index cols) { return {data, rows, cols, 1, rows}; }

  T* at(Index i, Index j) const { return data + (i * row_stride + j * col_stride); }
  T& operator()(Index i, Index j) const { return *at(i, j); }

  Matrix t() const { return {data, cols, rows, col_stride, row_stride}; }
  Matrix block(Index i, Index j, Index height, Index width) const {
    return {at(i, j), height, width, row_stride, col_stride};
  }
  // Both stop at the matrix's edge.
  Matrix row_range(Index i, Index count) const {
    return block(i, 0, std::min(count, rows - i), cols);
  }
  Matrix col_range(Index j, Index count) const { return t().row_range(j, count).t(); }
  Matrix upside_down() const { return {at(rows - 1, 0), rows, cols, -row_stride, col_stride}; }
  Matrix reversed() const { return upside_down().t().upside_down().t(); }

  bool has_contiguous_rows() const { return col_stride == 1; }
  bool has_contiguous_columns() const { return row_stride == 1; }
  bool has_contiguous_lines() const { return col_stride == 1 || row_stride == 1; }
  bool is_dense() const {
    return (col_stride == 1 && row_stride == cols) || (row_stride == 1 && col_stride == rows);
  }
  // Whether loops should run down the columns rather than along the rows.
  bool prefers_columns() const {
    return rows > 1 && (cols == 1 || (row_stride == 1 && col_stride != 1));
  }
};

template <class T>
struct Triangle {
  Matrix<T> matrix;
  bool lower;
  bool unit_diagonal = false;

  Index size() const { return matrix.rows; }
  Triangle t() const { return {matrix.t(), !lower, unit_diagonal}; }
  Triangle diagonal_block(Index first, Index count) const {
    return {matrix.block(first, first, count, count), lower, unit_diagonal};
  }
  // The first row of the `count` that a substitution reaches after `done` others.
  Index first_row(Index done, Index count) const { return lower ? done : size() - done - count; }
};

template <class T>
Matrix<T> matrix_of(const Job& job, int operand, Index position) {
  const Operand& stack = job.operands[operand];
  return {static_cast<T*>(stack.data) + position * stack.stack_stride, stack.rows, stack.cols,
          stack.row_stride, stack.col_stride};
}

// Where a recursive algorithm divides n: near the middle, on a multiple of `grain`.
constexpr Index split_point(Index n, Index grain) { return round_up(n / 2, grain); }

}  // namespace linwise
