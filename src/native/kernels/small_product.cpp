// Stacks of small real products, with code for each width so that a row of c stays in registers.
#include <bit>

#include "kernel_list.hpp"
#include "support/parallel.hpp"
#include "support/simd.hpp"
#include "support/sizes.hpp"

namespace linwise {
namespace {

constexpr Index kLargest = 16;  // For the depth and the width; backends/cpp_backend.py agrees.

template <class T, Index Cols, class Depth>
bool multiply_stack(const Job& job, Depth depth, Index first, Index count) {
  // The last vector of a row overlaps the one before it, so no load or store is partial.
  constexpr Index kWidth = std::min<Index>(std::bit_floor(std::size_t{Cols}), kLanes<T>);
  constexpr Index kVectors = ceil_div(Cols, kWidth);
  const auto offset = [](Index v) { return std::min(v * kWidth, Cols - kWidth); };
  Matrix<T> a = matrix_of<T>(job, 0, first), b = matrix_of<T>(job, 1, first),
            c = matrix_of<T>(job, 2, first);
  const Index a_step = job.operands[0].stack_stride, b_step = job.operands[1].stack_stride,
              c_step = job.operands[2].stack_stride;
  FiniteCheck<Vec<T, kWidth>> check;
  for (Index done = 0; done < count; ++done, a.data += a_step, b.data += b_step, c.data += c_step) {
    Vec<T, kWidth> rows[kLargest][kVectors];
    for (Index k = 0; k < depth; ++k) {
      LINWISE_UNROLL for (Index v = 0; v < kVectors; ++v) {
        const T* source = b.at(k, offset(v));
        if (b.has_contiguous_rows()) {
          rows[k][v] = load<T, kWidth>(source);
        } else {
          rows[k][v] = load_strided<T, kWidth>(source, b.col_stride);
        }
      }
    }
    for (Index i = 0; i < a.rows; ++i) {
      Vec<T, kWidth> sums[kVectors] = {};
      for (Index k = 0; k < depth; ++k) {
        LINWISE_UNROLL for (Index v = 0; v < kVectors; ++v) sums[v] += a(i, k) * rows[k][v];
      }
      LINWISE_UNROLL for (Index v = 0; v < kVectors; ++v) {
        check.add(sums[v]);
        store(c.data + i * c.row_stride + offset(v), sums[v]);
      }
    }
  }
  return check.passed();
}

template <class T>
bool multiply_range(const Job& job, Index first, Index count) {
  const Index depth = job.operands[1].rows;
  return with_fixed<1, kLargest>(job.operands[1].cols, [&](auto cols) {
    if constexpr (cols <= 8) {
      if (depth == cols) return multiply_stack<T, cols>(job, cols, first, count);
    }
    return multiply_stack<T, cols>(job, depth, first, count);
  });
}

}  // namespace

bool matmul_small(const Job& job) {
  return with_real(job, [&]<class T>(T) {
    return all_ranges(job.count, 8, job.tuning.threads, [&](Index first, Index count) {
      return multiply_range<T>(job, first, count);
    });
  });
}

}  // namespace linwise
