// Each column is off by a small multiple of epsilon times its own norm (Higham, theorem 19.4).
#include "lanes/reflections.hpp"

namespace linwise::lanes {
namespace {

template <class T>
constexpr Index kColumnsAtOnce = kIsComplex<T> && kRegisters < 32 ? 2 : 4;

template <class T>
LINWISE_INLINE Reals<T> squared_tail(View<T> x) {
  Reals<T> even{}, odd{};
  Index i = 1;
  for (; i + 1 < x.rows; i += 2) {
    even += squared(x(i + 1, 0));
    odd += squared(x(i, 0));
  }
  return even + (i < x.rows ? odd + squared(x(i, 0)) : odd);
}

template <class T, Index Cols>
LINWISE_INLINE void reflect_columns(View<T> v, Pack<T> tau, View<T> c) {
  Pack<T> weights[Cols];
  LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) weights[j] = c(0, j);
  for (Index i = 1; i < c.rows; ++i) {
    LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) {
      weights[j] = plus_inner(weights[j], v(i, 0), c(i, j));
    }
  }
  LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) {
    weights[j] = tau * weights[j];
    c(0, j) = c(0, j) - weights[j];
  }
  for (Index i = 1; i < c.rows; ++i) {
    const Pack<T> entry = v(i, 0);
    LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) {
      c(i, j) = minus_product(c(i, j), entry, weights[j]);
    }
  }
}

template <class T>
View<T> from(View<T> a, Index i, Index j) {
  return a.block(i, j, a.rows - i, a.cols - j);
}

}  // namespace

template <class T>
Pack<T> make_reflection(View<T> x) {
  using R = Real<T>;
  const Pack<T> given = x(0, 0);
  Pack<T> alpha = given;
  Reals<T> tail = squared_tail<T>(x), scale = splat(R{1});
  Lanewise<T> is_needed = ~Lanewise<T>{};
  if (!all((tail >= kLeastSafeSquare<T>)&(tail + squared(alpha) <= 1 / kLeastSafeSquare<T>))) {
    Reals<T> peak = magnitude(imaginary_part(alpha));
    for (Index i = 1; i < x.rows; ++i) peak = larger(magnitude(x(i, 0)), peak);
    is_needed = peak != 0;
    if (!any(is_needed)) return Pack<T>{};
    const Reals<T> factor = leveller(larger(peak, magnitude(alpha)));
    for (Index i = 1; i < x.rows; ++i) x(i, 0) = x(i, 0) * factor;
    alpha = alpha * factor;
    tail = squared_tail<T>(x);
    scale = reciprocal_binade(factor);
  }
  const Reals<T> norm = square_root(tail + squared(alpha));
  const Reals<T> beta = Lanewise<T>(real_part(alpha)) < 0 ? norm : -norm;
  const Pack<T> gap = alpha - pack_of<T>(beta);
  const Pack<T> tau = -gap / beta;
  Pack<T> to_vector;
  if constexpr (kIsComplex<T>) {
    to_vector = conjugate(gap) * (1 / squared(gap));
  } else {
    to_vector = 1 / gap;
  }
  to_vector = select(is_needed, to_vector, Pack<T>{});
  for (Index i = 1; i < x.rows; ++i) x(i, 0) = x(i, 0) * to_vector;
  x(0, 0) = select(is_needed, pack_of<T>(beta * scale), given);
  return select(is_needed, tau, Pack<T>{});
}

template <class T>
void reflect(View<T> v, Pack<T> tau, View<T> c) {
  constexpr Index kMost = kColumnsAtOnce<T>;
  for (Index j = 0; j < c.cols; j += kMost) {
    with_fixed<1, kMost>(std::min(kMost, c.cols - j), [&](auto cols) {
      reflect_columns<T, cols>(v, tau, c.block(0, j, c.rows, cols));
    });
  }
}

// The first of the columns with the largest remaining norm goes to place k.
template <class T>
void Reflections<T>::pivot(Index k, Reals<T>* order) const {
  const View<T> rest = from<T>(a_, k, k);
  Reals<T> peak{}, longest{}, best{};
  for (Index j = 0; j < rest.cols; ++j) {
    for (Index i = 0; i < rest.rows; ++i) peak = larger(magnitude(rest(i, j)), peak);
  }
  const Reals<T> factor = leveller(peak);
  for (Index j = 0; j < rest.cols; ++j) {
    Reals<T> squares{};
    for (Index i = 0; i < rest.rows; ++i) squares += squared(rest(i, j) * factor);
    best = squares > longest ? splat(Real<T>(j)) : best;
    longest = larger(squares, longest);
  }
  for (Index j = 1; j < rest.cols; ++j) {
    const auto is_best = best == Real<T>(j);
    if (!any(is_best)) continue;
    for (Index i = 0; i < a_.rows; ++i) swap_where(is_best, a_(i, k), a_(i, k + j));
    swap_where(is_best, order[k], order[k + j]);
  }
}

template <class T>
void Reflections<T>::factor(Reals<T>* order) const {
  for (Index j = 0; order && j < a_.cols; ++j) order[j] = splat(Real<T>(j));
  for (Index k = 0; k < rank_; ++k) {
    if (order && k + 1 < a_.cols) pivot(k, order);
    lookahead_.step();
    taus[k] = make_reflection<T>(column(k));
    reflect<T>(column(k), conjugate(taus[k]), from<T>(a_, k, k + 1));
  }
}

template <class T>
void Reflections<T>::reduce(View<T> c) const {
  for (Index k = 0; k < rank_; ++k) reflect<T>(column(k), conjugate(taus[k]), from<T>(c, k, 0));
}

template <class T>
void Reflections<T>::restore(View<T> c) const {
  for (Index k = rank_ - 1; k >= 0; --k) {
    lookahead_.step();
    reflect<T>(column(k), taus[k], from<T>(c, k, 0));
  }
}

template <class T>
void Reflections<T>::write_q(View<T> q) const {
  // The columns that have no reflection of their own go a few at a time, and so stay in L1.
  for (Index left = rank_; left < q.cols; left += kColumnsAtOnce<T>) {
    const View<T> columns = q.col_range(left, kColumnsAtOnce<T>);
    for (Index j = 0; j < columns.cols; ++j) {
      for (Index i = 0; i < q.rows; ++i) columns(i, j) = splat(T(i == left + j));
    }
    restore(columns);
  }
  q = q.col_range(0, rank_);
  for (Index k = rank_ - 1; k >= 0; --k) {
    lookahead_.step();
    const Pack<T> tau = taus[k];
    reflect<T>(column(k), tau, from<T>(q, k, k + 1));
    for (Index i = 0; i < k; ++i) q(i, k) = Pack<T>{};
    q(k, k) = splat(T{1}) - tau;
    for (Index i = k + 1; i < q.rows; ++i) q(i, k) = -tau * a_(i, k);
  }
}

#define INSTANTIATE(T)                                 \
  template Pack<T> make_reflection<T>(View<T>);        \
  template void reflect<T>(View<T>, Pack<T>, View<T>); \
  template class Reflections<T>;
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise::lanes
