// Recursive Cholesky: factor one half, solve for the block below it, update and factor the rest
// (Gustavson, Recursion leads to automatic variable blocking, 1997). A larger matrix is first cut
// into strips of rows.
//
// L L^H = A + E with |E| <= gamma(n + 1) |L| |L^H|, as for the textbook order, but for one more
// rounding where a reciprocal replaces a division (Higham, theorem 10.3).
#include "kernels/cholesky.hpp"

#include "kernels/copy.hpp"
#include "kernels/substitute.hpp"
#include "kernels/tile.hpp"
#include "support/pipeline.hpp"
#include "support/zipped.hpp"

namespace linwise {
namespace {

// A whole number of vectors for every type, and few enough that a column stays in registers.
template <class T>
constexpr Index kLeaf = 16 / kParts<T>;

// Column by column, each held in registers. Columns are kept unscaled, as in L D L^H, so that the
// next one waits for a division alone and the square roots come off the critical path.
template <class T>
[[gnu::flatten]] bool factor_leaf(Matrix<T> a) {
  using R = Real<T>;
  constexpr Index kStep = kLanes<T>, kVectors = kLeaf<T> / kStep;
  constexpr Fixed<kLeaf<T>> kMost;
  const Index n = a.rows;
  Reals<T> columns[kMost][kVectors];
  const Matrix<T> work{reinterpret_cast<T*>(columns), n, n, 1, kMost};
  const auto entry = [&](Index i, Index j) {
    T value;
    std::memcpy(static_cast<void*>(&value), work.at(i, j), sizeof value);
    return value;
  };
  R reciprocals[kMost] = {};
  if (n < kMost) std::fill_n(columns[0], n * kVectors, Reals<T>{});
  copy(a, work);
  bool positive = true;
  repeat(kMost, 0, n, [&](Index j) {
    WeightedSum<T> column[kVectors];
    const auto below = [&](auto body) { repeat(Fixed<kVectors>{}, j / kStep, kVectors, body); };
    below([&](Index v) { column[v] = {columns[j][v]}; });
    repeat(kMost, 0, j, [&](Index k) {
      const T weight = conjugate(entry(j, k)) * -reciprocals[k];
      below([&](Index v) { column[v].add(weight, columns[k][v]); });
    });
    below([&](Index v) { columns[j][v] = column[v].total(); });
    const R pivot = std::real(entry(j, j));
    positive &= pivot > 0 && std::isnormal(pivot);
    reciprocals[j] = 1 / pivot;
  });
  repeat(kMost, 0, n, [&](Index j) {
    const R root = std::sqrt(std::real(entry(j, j))), scale = root * reciprocals[j];
    if (n == kMost && a.has_contiguous_columns()) {
      repeat(Fixed<kVectors>{}, j / kStep, kVectors, [&](Index v) {
        T* const target = a.at(0, j) + v * kStep;
        const auto below = entry_numbers<T>() > R(j - v * kStep);
        store(target, below ? columns[j][v] * scale : load(target));
      });
    } else {
      repeat(kMost, j + 1, n, [&](Index i) { a(i, j) = entry(i, j) * scale; });
    }
    a(j, j) = root;
  });
  return positive;
}

// Turns the rows below a factored square into rows of the factor.
template <class T>
void solve_below(Matrix<T> top, Matrix<T> below, const Tuning& tuning) {
  conjugate_in_place(below);
  substitute<T>({top, true}, below.t(), tuning);
  conjugate_in_place(below);
}

// Takes from the lower part of c its share of `factor` times its own adjoint.
template <class T>
void downdate(Matrix<T> c, Matrix<T> factor, const Tuning& tuning) {
  gemm<T>(
      {c, factor, factor.row_range(0, c.cols).t(), Update::kSubtract, Part::kLower, 0, Factor::kB},
      tuning);
}

template <class T>
bool factor_by_halves(Matrix<T> a, const Tuning& tuning) {
  const Index n = a.rows;
  if (n <= kLeaf<T>) return factor_leaf(a);
  // The first part stops growing at the depth where products reach full speed.
  const Index half = std::min(split_point(n, kLeaf<T>), tuning.depth_block), rest = n - half;
  const Matrix<T> top = a.block(0, 0, half, half), below = a.block(half, 0, rest, half),
                  corner = a.block(half, half, rest, rest);
  if (!factor_by_halves(top, tuning)) return false;
  solve_below(top, below, tuning);
  downdate(corner, below, tuning);
  return factor_by_halves(corner, tuning);
}

// c -= conj(a)^T b, where all three have contiguous rows. What follows a in memory is read next,
// perhaps from another core's cache, so it is fetched meanwhile.
template <class T>
void subtract_inner_products(Matrix<T> c, Matrix<T> a, Matrix<T> b, Index depth) {
  const Index whole = c.cols / kTileCols<T>;
  for (Index k = 0; k < a.rows; k += depth) {
    const Product<T> p =
        Product<T>{c, a.t(), b, Update::kSubtract, Part::kAll, 0, Factor::kA}.depth_range(k, depth);
    const Index terms = p.a.cols;
    for (Index i = 0, rows; i < c.rows; i += rows) {
      const Product<T> strip = p.row_range(i, rows = strip_rows<T>(c.rows - i));
      const Repeats along{whole, 0, kTileCols<T>, kTileCols<T>};
      if (whole > 0)
        multiply_tiles(strip.col_range(0, kTileCols<T>),
                       along.fetching(a.at(k + terms, 0) + i * terms, rows * terms, terms));
      if (whole * kTileCols<T> < c.cols)
        multiply_tiles(strip.col_range(whole * kTileCols<T>, c.cols), kOnce);
    }
  }
}

// A strip of the factor's rows is a triangular solve with the strips above it. It is held
// transposed, which is the form that products want for either operand, so nothing is packed again.
template <class T>
bool factor_by_strips(Matrix<T> a, Matrix<T> factor, int threads, const Tuning& serial) {
  const Index n = a.rows, width = std::min<Index>(strip_width<T>(n, kTileCols<T>), kTrsmRows),
              strips = ceil_div(n, width);
  const Scratch<T> memory(strips * (strips + 1) / 2 * width * width);
  const auto held = [&](Index strip) {
    const Index top = strip * width, rows = std::min(width, n - top);
    return Matrix<T>{&memory[top * (top + width) / 2], top + rows, rows, width, 1};
  };
  const auto square = [&](Index number, Index strip) {
    return held(strip).row_range(number * width, width);
  };
  const auto load = [&](Index strip) {
    const Index top = strip * width, rows = held(strip).cols;
    if (top > 0) copy(a.block(top, 0, rows, top).t(), held(strip).row_range(0, top));
    copy_lower(a.block(top, top, rows, rows), square(strip, strip).t());
  };
  const auto update = [&](Index source, Index strip) {
    const Matrix<T> x = square(source, strip), corner = square(strip, strip);
    subtract_inner_products(x, held(source).row_range(0, source * width),
                            held(strip).row_range(0, source * width), serial.depth_block);
    trsm<T>({square(source, source).t(), true}, x);
    for (Index j = 0; j < x.cols; j += kTileCols<T>) {
      const Index end = j + kTileCols<T>;
      multiply_unpacked<T>(
          {corner.row_range(0, end).col_range(j, kTileCols<T>), x.col_range(0, end).t(),
           x.col_range(j, kTileCols<T>), Update::kSubtract, Part::kAll, 0, Factor::kA},
          kOnce);
    }
  };
  // The strips below solve with the conjugate of its triangle.
  const auto factor_corner = [&](Index strip) {
    const Matrix<T> corner = square(strip, strip).t();
    return factor_by_halves(corner, serial) && (conjugate_in_place(corner), true);
  };
  return run_pipeline(strips, threads, load, update, factor_corner, [&](Index strip) {
    const Index top = strip * width, rows = held(strip).cols;
    if (top > 0) copy(held(strip).row_range(0, top).t(), factor.block(top, 0, rows, top));
    const Matrix<T> corner = factor.block(top, top, rows, rows);
    copy_lower(square(strip, strip).t(), corner);
    for (Index i = 0; kIsComplex<T> && i < rows; ++i)
      conjugate_in_place(corner.block(i, 0, 1, i + 1));
    if (top + rows < n) fill_with_zeros(factor.block(top, top + rows, rows, n - top - rows));
  });
}

}  // namespace

template <class T>
bool cholesky(Matrix<T> a, Matrix<T> factor, const Tuning& tuning) {
  const double work = static_cast<double>(a.rows * a.rows) * a.rows * kParts<T> * kParts<T> / 6;
  const int threads = threads_for(work, 16 * kMultiplyAddsPerThread, tuning.threads);
  if (can_be_shared(work, 4 * kMultiplyAddsPerThread)) {
    return factor_by_strips(a, factor, threads, tuning.serial());
  }
  if (a.data != factor.data) copy_lower(a, factor);
  return factor_by_halves(factor, tuning.serial());
}

#define INSTANTIATE(T) template bool cholesky(Matrix<T>, Matrix<T>, const Tuning&);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
