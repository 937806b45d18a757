// Chooses a kernel for a product. A complex one becomes a real one with the same error bound, four
// real products for each complex one (Van Zee, the 1m method, 2020).
#include "kernels/multiply.hpp"

#include "kernels/copy.hpp"
#include "support/parallel.hpp"

namespace linwise {
namespace {

template <class T>
bool is_skinny(const Product<T>& p) {
  return p.part == Part::kAll && p.c.cols <= kSkinnyCols && p.a.has_contiguous_lines();
}

template <class T>
void multiply_skinny(const Product<T>& p, int threads) {
  constexpr Index kStripRows = 2048;  // Keeps the strip of c in cache while a streams past.
  const CopyUnless b(p.b.has_contiguous_columns(), p.b);
  const auto multiply_rows = [&](Index first, Index count) {
    for (Index top = first; top < first + count; top += kStripRows) {
      const Product<T> strip = p.row_range(top, std::min(kStripRows, first + count - top));
      const CopyUnless c(strip.c.has_contiguous_columns(), strip.c);
      skinny_product<T>({c.view, strip.a, b.view, p.update});
      c.write_back();
    }
  };
  // Pieces of a column-major matrix are short streams, so there are as few as possible.
  // 24 rows are a whole number of streams for any number of columns.
  parallel_ranges(p.c.rows, 24, threads_to_visit(p.a, threads), multiply_rows,
                  p.a.has_contiguous_rows() ? 8 : 1);
}

template <class R>
Matrix<R> as_real(Matrix<std::complex<R>> a) {
  return {reinterpret_cast<R*>(a.data), a.rows, 2 * a.cols, 2 * a.row_stride, 1};
}

// A complex product is a real one of twice the depth and width: rows of a and c are read as
// pairs, and each entry of b becomes the block [re im; -im re].
template <class R>
void multiply_complex(Product<std::complex<R>> p, const Tuning& tuning) {
  if (!p.c.has_contiguous_rows()) p = p.t();
  // These keep the rewritten piece of b, and any copy of a, to about the size of L2.
  const Index width = std::min<Index>(p.c.cols, 128);
  const Index depth = std::min<Index>(p.a.cols, width <= 2 ? 4096 : 128);
  const Index height = p.a.has_contiguous_rows() ? p.c.rows : 256;
  const Scratch<R> buffer(4 * width * depth);
  for (Index j = 0; j < p.c.cols; j += width) {
    for (Index k = 0; k < p.a.cols; k += depth) {
      const auto piece = p.col_range(j, width).depth_range(k, depth);
      const auto b = Matrix<R>::by_rows(buffer.data(), 2 * piece.b.rows, 2 * piece.b.cols);
      for (Index row = 0; row < piece.b.rows; ++row) {
        for (Index col = 0; col < piece.b.cols; ++col) {
          b(2 * row, 2 * col) = b(2 * row + 1, 2 * col + 1) = piece.b(row, col).real();
          b(2 * row, 2 * col + 1) = piece.b(row, col).imag();
          b(2 * row + 1, 2 * col) = -piece.b(row, col).imag();
        }
      }
      for (Index i = 0; i < p.c.rows; i += height) {
        const auto strip = piece.row_range(i, height);
        const CopyUnless a(strip.a.has_contiguous_rows(), strip.a.t());
        multiply<R>({as_real(strip.c), as_real(a.view.t()), b, strip.update}, tuning);
      }
    }
  }
}

}  // namespace

template <class T>
void multiply(const Product<T>& p, const Tuning& tuning) {
  if constexpr (kIsComplex<T>) {
    multiply_complex(p, tuning);
  } else if (is_skinny(p) && p.c.rows >= p.c.cols) {
    multiply_skinny(p, tuning.threads);
  } else if (is_skinny(p.t())) {
    multiply_skinny(p.t(), tuning.threads);
  } else {
    gemm(p, tuning);
  }
}

#define INSTANTIATE(T) template void multiply(const Product<T>&, const Tuning&);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
