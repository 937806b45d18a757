// Stacks of small real products, with code for each width so that a row of c stays in registers.
// Each entry is one running sum, so the error is at most gamma(depth) |a| |b| (Higham,
// section 3.5).
#include <bit>

#include "kernels/scan.hpp"
#include "support/parallel.hpp"
#include "support/simd.hpp"
#include "support/sizes.hpp"
#include "task_options.hpp"

namespace linwise {
namespace {

// For the depth and the width. A wider row of c would not stay in 16 registers.
constexpr Index kLargest = 16;
// Products checked at once. If one is not finite, only these are searched for it.
constexpr Index kBatch = 256;

// The right factor as vectors. The last of a row overlaps the one before it, so no load or store is
// partial.
template <class T, Index Cols, class Depth>
class RightFactor {
 public:
  static constexpr Index kWidth = std::min<Index>(std::bit_floor(std::size_t{Cols}), kLanes<T>);
  static constexpr Index kVectors = ceil_div(Cols, kWidth);
  using Check = FiniteCheck<Vec<T, kWidth>>;

  LINWISE_INLINE RightFactor(Matrix<T> b, Depth depth) : depth_(depth) {
    for (Index k = 0; k < depth; ++k) {
      LINWISE_UNROLL for (Index v = 0; v < kVectors; ++v) {
        const T* source = b.at(k, offset(v));
        if (b.has_contiguous_rows()) {
          rows_[k][v] = load<T, kWidth>(source);
        } else {
          rows_[k][v] = load_strided<T, kWidth>(source, b.col_stride);
        }
      }
    }
  }

  template <Index Rows>
  LINWISE_INLINE void multiply_rows(Matrix<T> a, Matrix<T> c, Index top, Check& check) const {
    Vec<T, kWidth> sums[Rows][kVectors] = {};
    for (Index k = 0; k < depth_; ++k) {
      LINWISE_UNROLL for (Index i = 0; i < Rows; ++i) {
        const T weight = a(top + i, k);
        LINWISE_UNROLL for (Index v = 0; v < kVectors; ++v) sums[i][v] += weight * rows_[k][v];
      }
    }
    LINWISE_UNROLL for (Index i = 0; i < Rows; ++i) {
      LINWISE_UNROLL for (Index v = 0; v < kVectors; ++v) {
        check.add(sums[i][v]);
        store(c.data + (top + i) * c.row_stride + offset(v), sums[i][v]);
      }
    }
  }

 private:
  static constexpr Index offset(Index v) { return std::min(v * kWidth, Cols - kWidth); }

  const Depth depth_;
  Vec<T, kWidth> rows_[kLargest][kVectors];
};

template <class T, Index Cols, class Depth>
[[gnu::noinline, gnu::flatten]] bool multiply_stack(const Job& job, Depth depth, Index first,
                                                    Index count) {
  using Factor = RightFactor<T, Cols, Depth>;
  Matrix<T> a = matrix_of<T>(job, 0, first), b = matrix_of<T>(job, 1, first),
            c = matrix_of<T>(job, 2, first);
  const Index a_step = job.operands[0].stack_stride, b_step = job.operands[1].stack_stride,
              c_step = job.operands[2].stack_stride;
  typename Factor::Check check;
  for (Index done = 0; done < count; ++done, a.data += a_step, b.data += b_step, c.data += c_step) {
    const Factor factor(b, depth);
    Index top = 0;
    // Unless the depth is unrolled, a lone row has too few sums under way to hide their latency.
    if constexpr (std::is_same_v<Depth, Index> && Cols > 2 && 8 * Factor::kVectors <= kRegisters) {
      for (; top + 4 <= a.rows; top += 4) factor.template multiply_rows<4>(a, c, top, check);
    }
    for (; top < a.rows; ++top) factor.template multiply_rows<1>(a, c, top, check);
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

void matmul_small(const Job& job, const NoOptions&) {
  with_real(job, [&]<class T>(T) {
    parallel_ranges(job.count, 8, job.tuning.threads, [&](Index first, Index count) {
      for (const Index end = first + count; first < end; first += kBatch) {
        const Index last = std::min(first + kBatch, end);
        if (multiply_range<T>(job, first, last - first)) continue;
        for (Index position = first; position < last; ++position) {
          if (!all_finite(matrix_of<T>(job, 2, position))) job.doubt(position);
        }
      }
    });
  });
}

const Export<matmul_small> exported_matmul_small("matmul_small", takes_small_real<kLargest, 1>);

}  // namespace
}  // namespace linwise
