// Each block that the matrix splits into is divided and conquered.
#include "kernels/tridiagonal_vectors.hpp"

#include "kernels/copy.hpp"
#include "kernels/ranking.hpp"
#include "support/exponents.hpp"
#include "support/parallel.hpp"

namespace linwise {
namespace {

template <class R>
bool make_largest_positive(Matrix<R> z, bool minds_ties) {
  const Index n = z.rows;
  const Scratch<R> memory(2 * n);
  R *const highest = memory.data(), *const lowest = highest + n;
  std::fill_n(highest, 2 * n, 0);
  for (Index i = 0; i < n; ++i) {
    const R* const row = z.at(i, 0);
#pragma omp simd
    for (Index j = 0; j < n; ++j)
      highest[j] = larger(row[j], highest[j]), lowest[j] = smaller(row[j], lowest[j]);
  }
  for (Index j = 0; j < n; ++j) {
    const R lead = highest[j] + lowest[j];
    if (minds_ties && std::abs(lead) < kTie<R>) return false;
    highest[j] = lead < 0 ? -1 : 1;
  }
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < n; ++j) z.at(i, 0)[j] *= highest[j];
  }
  return true;
}

template <class R>
bool solve_block(double* d, const double* e, Matrix<R> z, Division division, int threads) {
  if (division.signs != Signs::kLargest) return divide_and_conquer(d, e, z, division, threads);
  return divide_and_conquer(d, e, z, {division.leaf_rows, 0, division.signs}, threads) &&
         make_largest_positive(z, division.noise > 0);
}

}  // namespace

template <class R>
bool find_tridiagonal_vectors(double* d, const double* e, Matrix<R> z, Index* order,
                              Division division, int threads) {
  const Index n = z.rows;
  parallel_ranges(
      n, 1, threads_to_visit(z, threads),
      [&](Index first, Index count) { fill_with_zeros(z.row_range(first, count)); }, 1);
  const auto couples = [&](Index i) {
    return std::abs(e[i]) >
           kEpsilon<R> / 2 * std::sqrt(std::abs(d[i] * d[i + 1])) + 1 / kCeiling<R>;
  };
  for (Index top = 0, size; top < n; top += size) {
    for (size = 1; top + size < n && couples(top + size - 1);) ++size;
    if (!solve_block(d + top, e + top, z.block(top, top, size, size), division, threads))
      return false;
  }
  if (!std::all_of(d, d + n, is_finite<double>)) return false;
  sort_values(n, d, order, std::less{});
  if (division.noise == 0) return true;
  const auto is_zero = [=](double value) { return std::abs(value) <= division.noise; };
  return !has_repeats(n, d, division.noise) &&
         !(minds_zeros(division.signs) && std::any_of(d, d + n, is_zero));
}

#define INSTANTIATE(R) \
  template bool find_tridiagonal_vectors(double*, const double*, Matrix<R>, Index*, Division, int);
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
