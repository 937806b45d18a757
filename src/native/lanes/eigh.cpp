// The cyclic Jacobi method, which has no data-dependent order and so suits lanes. An entry is
// negligible only beside its own two diagonal entries.
//
// Each eigenvalue is right to a small multiple of n epsilon |A|. For a positive definite A = D H D,
// with D diagonal and ones on H's diagonal, its relative error is about epsilon cond(H) however
// graded D is (Demmel and Veselic, Jacobi's method is more accurate than QR, 1992).
#include <cstdint>

#include "lanes/steps.hpp"
#include "task_options.hpp"

namespace linwise {

using namespace lanes;

namespace {

// Convergence is quadratic and takes under ten sweeps. This only bounds the loop.
constexpr int kMostSweeps = 40;
// A sweep costs several times a whole tridiagonal reduction, which lanes repay only up to here.
constexpr Index kLargestJacobi = 16;

template <class T>
using Bits = Vec<std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;

// The power of two at or below a normal number. Scaling by it is exact.
template <class T>
LINWISE_INLINE Vec<T> binade(Vec<T> x) {
  return Vec<T>(Bits<T>(x) & Bits<T>(splat(std::numeric_limits<T>::infinity())));
}

// A number's bits are close to its logarithm, so these two need no division and no square root.
template <class T>
LINWISE_INLINE Vec<T> reciprocal_binade(Vec<T> x) {
  const Bits<T> one = Bits<T>(splat(T{1}));
  return Vec<T>(one + one - Bits<T>(binade<T>(x)));
}

template <class T>
LINWISE_INLINE Vec<T> rough_geometric_mean(Vec<T> x, Vec<T> y) {
  return Vec<T>((Bits<T>(magnitude(x)) + Bits<T>(magnitude(y))) >> 1);
}

// Zeroes entry (q, p) of the lower triangle, for p < q. The rows of v are the vectors so far.
// Lanes in which the entry is already negligible stay exactly as they are.
template <class T, class Size>
LINWISE_INLINE bool rotate(Square<T, Size>& a, Square<T, Size>* v, Index p, Index q) {
  const Vec<T> entry = a(q, p), size = magnitude(entry), gap = a(q, q) / 2 - a(p, p) / 2;
  const auto matters = (size * (2 / kEpsilon<T>) > rough_geometric_mean<T>(a(p, p), a(q, q))) &
                       (size >= std::numeric_limits<T>::min());
  if (!any(matters)) return false;
  // Brought near 1, so that the squares neither overflow nor vanish.
  const Vec<T> scale = reciprocal_binade<T>(larger(magnitude(gap), size));
  const Vec<T> run = gap * scale, rise = entry * scale;
  const Vec<T> radius = square_root(run * run + rise * rise);
  const Vec<T> tangent = matters ? rise / (run < 0 ? run - radius : run + radius) : Vec<T>{};
  const Vec<T> cosine = 1 / square_root(1 + tangent * tangent), sine = tangent * cosine;
  const auto turn = [&](Vec<T>& x, Vec<T>& y) {
    const Vec<T> old = x;
    x = cosine * old - sine * y;
    y = sine * old + cosine * y;
  };
  a(p, p) -= tangent * entry;
  a(q, q) += tangent * entry;
  a(q, p) = matters ? Vec<T>{} : entry;
  for (Index k = 0; k < p; ++k) turn(a(p, k), a(q, k));
  for (Index k = p + 1; k < q; ++k) turn(a(k, p), a(q, k));
  for (Index k = q + 1; k < a.n; ++k) turn(a(k, p), a(k, q));
  for (Index k = 0; v && k < a.n; ++k) turn((*v)(p, k), (*v)(q, k));
  return true;
}

template <class T, class Size>
bool diagonalise(Square<T, Size>& a, Square<T, Size>* v) {
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    bool rotated = false;
    for (Index p = 0; p + 1 < a.n; ++p) {
      for (Index q = p + 1; q < a.n; ++q) rotated |= rotate(a, v, p, q);
    }
    if (!rotated) return true;
  }
  return false;
}

// Lifts a small matrix clear of underflow. Lowering a large one would push its least entries there.
template <class T, class Size>
Vec<T> normalise(Square<T, Size>& a) {
  Vec<T> scale = splat(std::numeric_limits<T>::min());
  mirror_lower(a);
  for (Index e = 0; e < a.n * a.n; ++e) scale = larger(magnitude(a.data()[e]), scale);
  scale = scale < 1 ? binade<T>(scale) : splat(T{1});
  const Vec<T> reciprocal = reciprocal_binade<T>(scale);
  for (Index e = 0; e < a.n * a.n; ++e) a.data()[e] *= reciprocal;
  return scale;
}

template <class T, class Size>
void sort(Size n, Vec<T>* values, Square<T, Size>* v) {
  for (Index i = 0; i + 1 < n; ++i) {
    for (Index j = i + 1; j < n; ++j) {
      const auto unordered = values[j] < values[i];
      swap_where(unordered, values[i], values[j]);
      for (Index k = 0; v && k < n; ++k) swap_where(unordered, (*v)(i, k), (*v)(j, k));
    }
  }
}

template <class T, class Size>
void fix_signs(Square<T, Size>& v, T share) {
  for (Index i = 0; i < v.n; ++i) {
    Vec<T> peak{}, leader{};
    for (Index k = 0; k < v.n; ++k) peak = larger(magnitude(v(i, k)), peak);
    for (Index k = v.n - 1; k >= 0; --k) {
      leader = magnitude(v(i, k)) >= peak * share ? v(i, k) : leader;
    }
    for (Index k = 0; k < v.n; ++k) v(i, k) = leader < 0 ? -v(i, k) : v(i, k);
  }
}

void eigh_lanes(const Job& job, const EighOptions& options) {
  const auto body = [&]<class T, class Size>(const Group<T>& group, Square<T, Size>& a) {
    const Size n = a.n;
    group.gather(0, a, !options.lower);
    if (options.check_finite && !all_finite(a)) return false;
    const Vec<T> scale = normalise(a);
    Square<T, Size> vectors(n);
    Square<T, Size>* const v = job.operands.size() == 3 ? &vectors : nullptr;
    for (Index i = 0; i < n; ++i) {
      for (Index k = 0; k < n; ++k) vectors(i, k) = splat(T(i == k));
    }
    if (!all_finite(a) || !diagonalise(a, v)) return false;
    Column<T, Size> values;
    for (Index i = 0; i < n; ++i) values[i] = a(i, i) * scale;
    sort<T>(n, values, v);
    group.scatter_column(1, 0, n, values);
    if (v) {
      fix_signs(vectors, T(options.leading_share));
      group.scatter(2, vectors, true);
    }
    return all_finite(values, n);
  };
  for_each_group<4>(job, body);
}

const Export<eigh_lanes> exported_eigh_lanes("eigh_lanes", takes_groups<kLargestJacobi>);

}  // namespace
}  // namespace linwise
