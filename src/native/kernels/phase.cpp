#include "kernels/phase.hpp"

#include "support/parallel.hpp"
#include "support/scalar.hpp"

namespace linwise {
namespace {

template <class T>
T fix_phase(T* vector, Index n, double share) {
  Real<T> peak = 0;
#pragma omp simd reduction(max : peak)
  for (Index i = 0; i < n; ++i) peak = squared(vector[i]) > peak ? squared(vector[i]) : peak;
  Index leader = 0;
  while (leader + 1 < n && squared(vector[leader]) < peak * share * share) ++leader;
  const Real<T> size = std::abs(vector[leader]);
  const T turn = conjugate(vector[leader]) / size;
  if (turn == T{1}) return turn;
  for (Index i = 0; i < n; ++i) vector[i] = times(vector[i], turn);
  vector[leader] = size;
  return turn;
}

}  // namespace

template <class T>
void fix_phases(Matrix<T> columns, Matrix<T> partners, double share, int threads) {
  const Scratch<T> turns(columns.cols);
  parallel_ranges(columns.cols, 1, threads_to_visit(columns, threads),
                  [&](Index first, Index count) {
                    for (Index j = first; j < first + count; ++j) {
                      turns[j] = conjugate(fix_phase(columns.at(0, j), columns.rows, share));
                    }
                  });
  const Index count = std::min(partners.rows, columns.cols);
  for (Index j = 0; j < partners.cols; ++j) {
    for (Index i = 0; i < count; ++i) partners(i, j) = times(partners(i, j), turns[i]);
  }
}

#define INSTANTIATE(T) template void fix_phases(Matrix<T>, Matrix<T>, double, int);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
