// Stacks of small products, read where they lie. Each tile of c is made for a batch of matrices at
// once, so choosing its kernel costs little. The bound is that of gemm.cpp.
#include "kernels/copy.hpp"
#include "kernels/scan.hpp"
#include "kernels/tile.hpp"
#include "support/parallel.hpp"
#include "task_options.hpp"

namespace linwise {
namespace {

// A larger b would not stay in L1 while the strips of a pass.
constexpr Index kLargest = 64;
// All of a batch stays in L1 from its first tile to its last.
constexpr Index kBatchBytes = 12 * 1024;

template <class T>
bool multiply_batch(const Product<T>& p, const Repeats& batch) {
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

template <class T>
void multiply_range(const Job& job, Index first, Index end) {
  const Operand &a = job.operands[0], &b = job.operands[1], &c = job.operands[2];
  const Index b_size = b.rows * b.cols, entries = a.rows * a.cols + b_size + c.rows * c.cols;
  const Index most = end == first + 1 ? 1 : std::max<Index>(kBatchBytes / (entries * sizeof(T)), 1);
  const bool copies_b = b.col_stride != 1 && b.cols > 1, shares_b = b.stack_stride == 0;
  std::optional<Scratch<T>> copies;
  if (copies_b) copies.emplace(most * b_size);
  for (Index start = first; start < end; start += most) {
    Product<T> p{matrix_of<T>(job, 2, start), matrix_of<T>(job, 0, start),
                 matrix_of<T>(job, 1, start), Update::kAssign};
    Repeats batch{std::min(most, end - start), a.stack_stride, b.stack_stride, c.stack_stride};
    if (copies_b) {
      for (Index k = 0; k < (shares_b ? start == first : batch.count); ++k) {
        copy(matrix_of<T>(job, 1, start + k),
             Matrix<T>::by_rows(&(*copies)[k * b_size], b.rows, b.cols));
      }
      p.b = Matrix<T>::by_rows(copies->data(), b.rows, b.cols);
      batch.b_step = shares_b ? 0 : b_size;
    }
    if (multiply_batch(p, batch)) continue;
    for (Index position = start; position < start + batch.count; ++position) {
      if (!all_finite(matrix_of<T>(job, 2, position))) job.doubt(position);
    }
  }
}

void matmul_small(const Job& job, const NoOptions&) {
  with_scalar(job, [&]<class T>(T) {
    parallel_ranges(job.count, 1, job.tuning.threads, [&](Index first, Index count) {
      multiply_range<T>(job, first, first + count);
    });
  });
}

const Export<matmul_small> exported_matmul_small("matmul_small", takes_small<kLargest, 1>);

}  // namespace
}  // namespace linwise
