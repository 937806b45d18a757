#include "kernels/phase.hpp"

#include "support/parallel.hpp"
#include "support/simd.hpp"

namespace linwise {
namespace {

template <class T>
Real<T> largest_square(const T* entries, Index count) {
  Real<T> peak = 0;
#pragma omp simd reduction(max : peak)
  for (Index i = 0; i < count; ++i) peak = larger(squared(entries[i]), peak);
  return peak;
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
      for (Index j = 0; j < n; ++j) body(part, j, columns.at(top, j), height);
    });
  };
  const Scratch<Real<T>> peaks(parts * n);
  for_each_piece([&](Index part, Index j, const T* entries, Index count) {
    peaks[part * n + j] = largest_square(entries, count);
  });
  const Scratch<T> turns(n);
  const Scratch<T*> leaders(n);
  for (Index j = 0; j < n; ++j) {
    for (Index part = 1; part < parts; ++part) peaks[j] = larger(peaks[part * n + j], peaks[j]);
    T *leader = columns.at(0, j), *const last = leader + columns.rows - 1;
    while (leader < last && squared(*leader) < peaks[j] * share * share) ++leader;
    leaders[j] = leader;
    turns[j] = conjugate(*leader) / std::abs(*leader);
  }
  for_each_piece([&](Index, Index j, T* entries, Index count) {
    const T turn = turns[j];
    for (Index i = 0; turn != T{1} && i < count; ++i) entries[i] = times(entries[i], turn);
  });
  for (Index j = 0; kIsComplex<T> && j < n; ++j) *leaders[j] = std::real(*leaders[j]);
  for (Index j = 0; j < partners.cols; ++j) {
    for (Index i = 0; i < std::min(partners.rows, n); ++i) {
      partners(i, j) = times(partners(i, j), conjugate(turns[i]));
    }
  }
}

#define INSTANTIATE(T) template void fix_phases(Matrix<T>, Matrix<T>, double, int);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
