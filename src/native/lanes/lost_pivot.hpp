// Doubts the lanes whose LU has a pivot that may be nothing but rounding error.
#pragma once

#include "lanes/steps.hpp"

namespace linwise::lanes {

// The screen of kernels/lost_pivot.hpp.
template <class T, class Size>
Lanewise<T> lanes_with_cancellation(Square<T, Size>& factors) {
  Lanewise<T> suspects{};
  repeat(factors.n, 1, factors.n, [&](Index k) {
    Reals<T> above = modulus_ceiling(factors(0, k)), beside = modulus_ceiling(factors(k, 0));
    repeat(factors.n, 1, k, [&](Index j) {
      above = larger(modulus_ceiling(factors(j, k)), above);
      beside = larger(modulus_ceiling(factors(k, j)), beside);
    });
    suspects |= modulus_ceiling(factors(k, k)) * kMostCancellation<T> < above * beside;
  });
  return suspects;
}

template <class T>
[[gnu::noinline]] void examine_lu(const Job& job, Index first, Index count, const Pack<T>* factors,
                                  Lanewise<T> suspects) {
  const Index n = job.operands[0].rows;
  const Scratch<T> one(n * n);
  for (Index lane = 0; lane < count; ++lane) {
    if (!suspects[lane]) continue;
    for (Index e = 0; e < n * n; ++e) one[e] = lane_of(factors[e], lane);
    if (lu_lost_a_pivot(Matrix<T>::by_rows(one.data(), n, n))) job.doubt(first + lane);
  }
}

template <class T, class Size>
void report_lost_pivots(const Job& job, const Group<T>& group, Square<T, Size>& factors,
                        Lanewise<T> among = ~Lanewise<T>{}) {
  const auto suspects = lanes_with_cancellation(factors) & among;
  if (!any(suspects)) return;
  // Handing out the factors' own address would keep them out of registers on the usual path too.
  Square<T, Size> spilled(factors.n);
  for_each_entry(factors.n, [&](Index i, Index j) { spilled(i, j) = factors(i, j); });
  examine_lu<T>(job, group.first, group.count, spilled.data(), suspects);
}

}  // namespace linwise::lanes
