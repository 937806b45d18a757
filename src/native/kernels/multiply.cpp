// Chooses a kernel for a product.
#include "kernels/multiply.hpp"

#include "kernels/copy.hpp"
#include "kernels/scan.hpp"
#include "support/parallel.hpp"

namespace linwise {
namespace {

template <class T>
bool is_skinny(const Product<T>& p) {
  return p.part == Part::kAll && p.conjugated == Factor::kNeither && p.c.cols <= kSkinnyCols<T> &&
         p.a.has_contiguous_lines();
}

template <class T>
bool are_points(const Product<T>& p) {
  const auto is_fit = [](Matrix<T> x) { return x.has_contiguous_columns() || x.is_dense(); };
  return p.update == Update::kAssign && p.part == Part::kAll && p.c.rows >= 32 &&
         std::max(p.b.rows, p.b.cols) <= kPointSide && is_fit(p.a) && is_fit(p.c);
}

template <class R>
bool multiply_points_in_parts(const Product<R>& p, int limit) {
  constexpr Index kGrain = 32;
  const Index grains = p.c.rows / kGrain;  // The last takes the rows that are left over.
  std::atomic<bool> is_finite = true;
  parallel_ranges(grains, 1, threads_to_visit(p.a, limit), [&](Index first, Index count) {
    const Product<R> own =
        p.row_range(first * kGrain, first + count < grains ? count * kGrain : p.c.rows);
    if (!multiply_points(own.c, own.a, own.b)) is_finite = false;
  });
  return is_finite;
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

// A long sum of short columns need not pass through c at every step, and short rows need no sums
// across lanes.
template <class T>
bool suits_tiles(const Product<T>& p) {
  constexpr Index kMostRows = 256;
  if (p.c.cols == 1) return false;
  if (p.a.has_contiguous_rows()) return p.c.has_contiguous_rows() && p.a.cols <= 6 * p.c.cols;
  return p.a.rows <= kMostRows && p.a.cols > std::max(kMostRows, 2 * p.a.rows);
}

// With c by columns, a tile's vectors run down the columns of a.
template <class T>
void multiply_by_tiles(const Product<T>& p, const Tuning& tuning) {
  if (p.a.has_contiguous_rows()) return void(gemm(p, tuning));
  const CopyUnless c(p.c.has_contiguous_columns(), p.c);
  gemm(Product<T>{c.view, p.a, p.b, p.update}.t(), tuning);
  c.write_back();
}

}  // namespace

template <class T>
bool multiply(const Product<T>& p, const Tuning& tuning) {
  if constexpr (!kIsComplex<T>) {
    if (!tuning.whole_cols && are_points(p)) return multiply_points_in_parts(p, tuning.threads);
    if (!tuning.whole_cols && are_points(p.t()))
      return multiply_points_in_parts(p.t(), tuning.threads);
  }
  const Product<T> whole = p.whole(tuning);
  const bool is_tall = is_skinny(whole) && whole.c.rows >= whole.c.cols;
  if (!is_tall && !is_skinny(whole.t())) return gemm(p, tuning);
  const Product<T> tall = is_tall ? p : p.t();
  if (suits_tiles(is_tall ? whole : whole.t())) {
    multiply_by_tiles(tall, tuning);
  } else {
    multiply_skinny(tall, tuning.threads);
  }
  return p.update == Update::kSubtract || all_finite(p.c);
}

#define INSTANTIATE(T) template bool multiply(const Product<T>&, const Tuning&);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
