// For callers that want by rows a result that its kernel can write only by columns.
#pragma once

#include <algorithm>
#include <memory>

#include "job.hpp"

namespace linwise {

// In tiles, so that a large matrix is read and written by whole cache lines.
template <std::size_t Bytes>
void transpose_each(Index rows, Index cols, void* data, Index count) {
  constexpr Index kTile = 16;
  using Item = std::array<std::byte, Bytes>;
  if (rows == cols && rows <= kTile) {
    for (Item* matrix = static_cast<Item*>(data); count-- > 0; matrix += rows * cols) {
      for (Index i = 1; i < rows; ++i) {
        for (Index j = 0; j < i; ++j) std::swap(matrix[i * cols + j], matrix[j * cols + i]);
      }
    }
    return;
  }
  const auto columns = std::make_unique_for_overwrite<Item[]>(rows * cols);
  for (Item* matrix = static_cast<Item*>(data); count-- > 0; matrix += rows * cols) {
    std::copy_n(matrix, rows * cols, columns.get());
    for (Index left = 0; left < cols; left += kTile) {
      const Index right = std::min(left + kTile, cols);
      for (Index i = 0; i < rows; ++i) {
        for (Index j = left; j < right; ++j) matrix[i * cols + j] = columns[j * rows + i];
      }
    }
  }
}

// `data` has `count` dense matrices, each laid out as `form` says.
inline void put_in_row_order(const Operand& form, void* data, Index count) {
  if (form.col_stride == 1) return;
  (form.item_size == 4   ? transpose_each<4>
   : form.item_size == 8 ? transpose_each<8>
                         : transpose_each<16>)(form.rows, form.cols, data, count);
}

}  // namespace linwise
