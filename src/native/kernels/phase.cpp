#include "kernels/phase.hpp"

#include "support/parallel.hpp"
#include "support/simd.hpp"

namespace linwise {
namespace {

template <class T>
void find_largest_squares(Matrix<T> a, Real<T>* peaks) {
  std::fill_n(peaks, a.cols, 0);
  for (Index j = 0; a.has_contiguous_columns() && j < a.cols; ++j) {
    const T* const column = a.at(0, j);
    Real<T> peak = 0;
#pragma omp simd reduction(max : peak)
    for (Index i = 0; i < a.rows; ++i) peak = larger(squared(column[i]), peak);
    peaks[j] = peak;
  }
  for (Index i = 0; !a.has_contiguous_columns() && i < a.rows; ++i) {
    const T* const row = a.at(i, 0);
#pragma omp simd
    for (Index j = 0; j < a.cols; ++j) peaks[j] = larger(squared(row[j]), peaks[j]);
  }
}

template <class T>
void turn_columns(Matrix<T> a, const T* turns) {
  for (Index j = 0; a.has_contiguous_columns() && j < a.cols; ++j) {
    T* const column = a.at(0, j);
    const T turn = turns[j];
    for (Index i = 0; turn != T{1} && i < a.rows; ++i) column[i] = times(column[i], turn);
  }
  for (Index i = 0; !a.has_contiguous_columns() && i < a.rows; ++i) {
    T* const row = a.at(i, 0);
    for (Index j = 0; j < a.cols; ++j) row[j] = times(row[j], turns[j]);
  }
}

}  // namespace

template <class T>
void fix_phases(Matrix<T> columns, Matrix<T> partners, double share, int limit) {
  const Index n = columns.cols;
  // The rows that a thread has just written are still in its cache, so sharing pays early.
  const Index parts = partial_sums_for(4 * static_cast<double>(columns.rows * n));
  const auto for_each_piece = [&](auto body) {
    for_each_part(parts, limit, [&](Index part) {
      const Index top = columns.rows * part / parts;
      const Index height = columns.rows * (part + 1) / parts - top;
      body(part, columns.row_range(top, height));
    });
  };
  const Scratch<Real<T>> peaks(parts * n);
  for_each_piece([&](Index part, Matrix<T> rows) { find_largest_squares(rows, &peaks[part * n]); });
  const Scratch<T> turns(n);
  const Scratch<T*> leaders(n);
  for (Index j = 0; j < n; ++j) {
    for (Index part = 1; part < parts; ++part) peaks[j] = larger(peaks[part * n + j], peaks[j]);
    Index i = 0;
    while (i + 1 < columns.rows && squared(columns(i, j)) < peaks[j] * share * share) ++i;
    leaders[j] = columns.at(i, j);
    turns[j] = conjugate(*leaders[j]) / std::abs(*leaders[j]);
  }
  for_each_piece([&](Index, Matrix<T> rows) { turn_columns(rows, turns.data()); });
  for (Index j = 0; kIsComplex<T> && j < n; ++j) {
    *leaders[j] = std::real(*leaders[j]);
    turns[j] = conjugate(turns[j]);
  }
  turn_columns(partners.t().col_range(0, n), turns.data());
}

#define INSTANTIATE(T) template void fix_phases(Matrix<T>, Matrix<T>, double, int);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
