// The implicit QL iteration with Wilkinson's shift (Parlett, The Symmetric Eigenvalue Problem,
// section 8.13). Each lane starts its sweep where its own matrix splits, and otherwise stands
// still. The result is exact for a matrix within a small multiple of n epsilon |T|. An entry is
// negligible only beside its neighbours on the diagonal, which keeps the small values of a matrix
// graded upwards.
#include "kernels/ql.hpp"

namespace linwise {
namespace {

// A value takes two or three iterations on average. This only bounds their total.
constexpr Index kMostIterationsEach = 30;

template <Vector V, class R = Element<V>>
LINWISE_INLINE Mask<V> couples(V entry, V above, V below) {
  return magnitude(entry) > kEpsilon<R> / 2 * rough_geometric_mean(above, below) + 1 / kCeiling<R>;
}

// One step on rows `top` to `last`, where `last` differs from lane to lane.
template <Vector V, class R = Element<V>>
void sweep(Index n, Index top, V last, V* d, V* e, V* z) {
  const V gap = (d[top + 1] - d[top]) * R{0.5}, square = e[top] * e[top];
  const V radius = square_root(gap * gap + square);
  const V shift = d[top] - square / (gap < 0 ? gap - radius : gap + radius);
  const V one = splat(R{1});
  V cosine = one, sine = one, moved{}, lead{};
  for (Index i = static_cast<Index>(largest(last)[0]) - 1; i >= top; --i) {
    const Mask<V> is_active = R(i) < last, is_first = R(i + 1) == last;
    lead = is_first ? d[i + 1] - shift : lead;
    const V bulge = is_first ? e[i] : sine * e[i], beside = is_first ? e[i] : cosine * e[i];
    // A bulge too small to square is dropped.
    const V length_squared = bulge * bulge + lead * lead, scale = reciprocal_root(length_squared);
    const Mask<V> turns = is_active & (length_squared >= kLeastSafeSquare<R>);
    cosine = turns ? lead * scale : one;
    sine = turns ? bulge * scale : V{};
    e[i + 1] = is_active ? is_first ? V{} : turns ? length_squared * scale : lead : e[i + 1];
    const V lower = d[i + 1] - moved, mixed = (d[i] - lower) * sine + 2 * beside * cosine;
    moved = sine * mixed;
    d[i + 1] = lower + moved;
    lead = cosine * mixed - beside;
    V *const left = z + i * n, *const right = left + n;
    for (Index k = 0; k < n; ++k) {
      const V x = left[k], y = right[k];
      left[k] = cosine * x - sine * y;
      right[k] = sine * x + cosine * y;
    }
  }
  d[top] -= moved;
  e[top] = R(top) < last ? lead : e[top];
}

}  // namespace

template <class R>
Mask<Vec<R>> diagonalise_by_ql(Index n, Vec<R>* d, Vec<R>* e, Vec<R>* z) {
  using V = Vec<R>;
  std::fill_n(z, n * n, V{});
  for (Index i = 0; i < n; ++i) z[i * n + i] = splat(R{1});
  V budget = splat(R(kMostIterationsEach * n));
  for (Index top = 0; top + 1 < n; ++top) {
    for (;;) {
      Mask<V> is_open = couples(e[top], d[top], d[top + 1]) & (budget > 0);
      if (!any(is_open)) break;
      budget = is_open ? budget - 1 : budget;
      V last = splat(R(top));
      for (Index i = top + 1; i < n; ++i) {
        last = is_open ? splat(R(i)) : last;
        if (i + 1 < n) is_open &= couples(e[i], d[i], d[i + 1]);
      }
      sweep(n, top, last, d, e, z);
    }
  }
  return budget > 0;
}

#define INSTANTIATE(R) template Mask<Vec<R>> diagonalise_by_ql<R>(Index, Vec<R>*, Vec<R>*, Vec<R>*);
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
