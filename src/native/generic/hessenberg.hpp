// Reduction to Hessenberg form by reflections (Golub and Van Loan, algorithm 7.4.2). It leaves a
// real subdiagonal, and is exact for a matrix within a small multiple of epsilon ||A|| of A.
#pragma once

#include "generic/similarity.hpp"

namespace linwise::generic {

template <class T, Number V>
void reduce_to_hessenberg(Similarity<T, V>& a) {
  using E = Entry<T, V>;
  const Rows<T, V> h = a.h;
  const Index n = a.n, packs = a.packs;
  const ScratchRows<T, V> room(1, packs);
  const Rows<T, V> v = room.view;
  for (Index k = 0, top = 1; top < n; ++k, ++top) {
    const E alpha = h(top, k);
    V peak = magnitude(imaginary_part(alpha)), tail{};
    for (Index i = top + 1; i < n; ++i) peak = larger(peak, modulus_ceiling(h(i, k)));
    const Truth<V> is_needed = peak != 0;
    const V reach = larger(peak, modulus_ceiling(alpha));
    a.ties.in_cluster |= a.ties.is_rounded && reach > 0 && reach <= a.noise();
    v.set(0, k, E{});
    if (!any(is_needed)) continue;
    const V scale = magnifier<T, V>(reach * reach < kLeastSafeSquare<T>);
    for (Index i = top + 1; i < n; ++i) tail += squared(h(i, k) * scale);
    const Reflection<T, V> step(alpha * scale, tail, is_needed, a.ties);
    a.ties.is_rounded |= is_needed;
    v.set(0, top, from_real<E>(constant<V>(1)));
    for (Index i = top + 1; i < n; ++i) v.set(0, i, h(i, k) * scale * step.to_vector);

    const Index first = h.pack_of_column(top);
    const Pack<T> tau = h.spread(conjugate(step.tau));
    h.combine(
        top, n, first, a.end(), [&](Index i) { return conjugate(v(0, i)); },
        [&](Index p, auto sums) {
          constexpr Index kCount = decltype(sums)::extent;
          for (Pack<T>& sum : sums) sum = sum * tau;
          for (Index i = top; i < n; ++i) {
            const Pack<T> weight = h.spread(v(0, i));
            Pack<T>* entry = h.row(i) + p;
            LINWISE_UNROLL for (Index q = 0; q < kCount; ++q) {
              entry[q] = minus_product(entry[q], weight, sums[q]);
            }
          }
        });
    for (Index i = 0; i < n; ++i) {
      Pack<T>*row = h.row(i), sum{};
      for (Index p = first; p < packs; ++p) sum = plus_product(sum, row[p], v.data[p]);
      const Pack<T> weight = h.spread(h.total(sum) * step.tau);
      for (Index p = first; p < packs; ++p) {
        row[p] = minus_product(row[p], weight, conjugate(v.data[p]));
      }
    }
    h.set(top, k, select(is_needed, from_real<E>(step.beta / scale), alpha));
    for (Index i = top + 1; i < n; ++i) h.set(i, k, E{});
  }
}

}  // namespace linwise::generic
