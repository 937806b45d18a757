// Recursive Cholesky: factor one half, solve for the block below it, update and factor the rest
// (Gustavson, Recursion leads to automatic variable blocking, 1997).
//
// L L^H = A + E with |E| <= gamma(n + 1) |L| |L^H|, as for the textbook order, but for one more
// rounding where a reciprocal replaces a division (Higham, theorem 10.3).
#include "kernels/cholesky.hpp"

#include "kernels/copy.hpp"
#include "kernels/substitute.hpp"
#include "kernels/tile.hpp"
#include "support/wavefront.hpp"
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

template <class T>
bool factor_by_strips(Matrix<T> given, Matrix<T> a, int threads, const Tuning& serial) {
  const Index n = a.rows, width = strip_width<T>(n, kTileCols<T>);
  const auto part = [&](Index top, Index strip) {
    return a.row_range(top * width, n).col_range(strip * width, width);
  };
  const auto load = [&](Index strip) {
    if (given.data == a.data) return;
    const Index left = strip * width, cols = part(strip, strip).cols;
    fill_with_zeros(a.block(0, left, left, cols));
    copy_lower(given.block(left, left, cols, cols), a.block(left, left, cols, cols));
    if (left + cols < n)
      copy(given.block(left + cols, left, n - left - cols, cols), part(strip + 1, strip));
  };
  const auto factor = [&](Index strip) {
    const Matrix<T> columns = part(strip, strip), top = columns.row_range(0, width);
    if (!factor_by_halves(top, serial)) return false;
    if (columns.rows > width) solve_below(top, part(strip + 1, strip), serial);
    return true;
  };
  return Wavefront(ceil_div(n, width), threads).run(load, factor, [&](Index source, Index strip) {
    downdate(part(strip, strip), part(strip, source), serial);
  });
}

}  // namespace

template <class T>
bool cholesky(Matrix<T> a, Matrix<T> factor, const Tuning& tuning) {
  const double work = static_cast<double>(a.rows * a.rows) * a.rows * kParts<T> * kParts<T> / 6;
  const int threads = threads_for(work, 4 * kMultiplyAddsPerThread, tuning.threads);
  if (can_be_shared(work, 4 * kMultiplyAddsPerThread)) {
    return factor_by_strips(a, factor, threads, tuning.serial());
  }
  if (a.data != factor.data) copy_lower(a, factor);
  return factor_by_halves(factor, tuning.serial());
}

#define INSTANTIATE(T) template bool cholesky(Matrix<T>, Matrix<T>, const Tuning&);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
