// Reduction to bidiagonal form, then the differential quotient-difference algorithm on its squared
// entries, which keeps each value of that form to a small relative error (Fernando and Parlett,
// Accurate singular values and differential qd algorithms, 1994). The reduction's error is a small
// multiple of epsilon |A|.
//
// Each shift is one step of Laguerre's method, which converges cubically and never passes the least
// value. So no step is ever taken back, and the lanes stay together.
#include "lanes/dqds.hpp"

#include "lanes/order.hpp"
#include "lanes/reflections.hpp"

namespace linwise::lanes {
namespace {

// A value takes three or four iterations.
constexpr int kMostIterations = 12;

template <class T>
void bidiagonalise(View<T> a, Reals<T>* q, Reals<T>* e) {
  const Index n = a.rows;
  const auto clear = [](View<T> rest) {
    const View<T> column = rest.col_range(0, 1);
    if (rest.rows > 1)
      reflect<T>(column, conjugate(make_reflection<T>(column)), rest.col_range(1, rest.cols));
    return squared(rest(0, 0));
  };
  q[0] = squared(a(0, 0));
  for (Index k = 1; k < n; ++k) {
    e[k - 1] = clear(a.block(k - 1, k, n - k + 1, n - k).t());
    q[k] = clear(a.block(k, k, n - k, n - k));
  }
}

// Of the inverse of B^T B, and of its square.
template <Vector V>
struct Traces {
  V first{}, second{};

  void take_where(Mask<V> chosen, const Traces& other) {
    first = chosen ? other.first : first;
    second = chosen ? other.second : second;
  }

  // The margins outweigh the traces' rounding errors.
  V shift(Index count) const {
    const Element<V> n = Element<V>(count), margin = 4 * n * kEpsilon<Element<V>>;
    const V spread = (n - 1) * (n * (1 + margin) * second - first * first);
    const V step = n * (1 - margin) / (first + square_root(spread));
    return ((first > 0) & (step > 0)) ? step : 0;
  }
};

// Overwrites q with the squared singular values. Returns the lanes in which that has worked.
template <Vector V>
Mask<V> iterate(Index n, V* q, V* e) {
  using R = Element<V>;
  Mask<V> has_failed{};
  V shifted{};
  V left_over{};  // The e beside the last q, until a step takes it in.
  Traces<V> whole, shorter;
  for (Index last = n - 1; last > 1; --last) {
    for (int iterations = 0;; ++iterations) {
      // Parting the last row from the others in B B^T moves an eigenvalue by at most the root of
      // `coupling`, and by at most `coupling` over the gap. The trace bounds the gap.
      const V allowed = kEpsilon<R> * (shifted + q[last]), coupling = e[last - 1] * q[last];
      const Mask<V> has_gap = (shorter.first > 0) &
                              (coupling * shorter.first <= allowed * (1 - q[last] * shorter.first));
      const Mask<V> is_done = (left_over == 0) & (has_gap | (coupling <= allowed * allowed));
      const Mask<V> is_open = ~(is_done | has_failed);
      if (iterations == kMostIterations) has_failed |= is_open;
      if (iterations == kMostIterations || !any(is_open)) break;

      const V shift = whole.shift(last + 1);
      V d = q[0] - shift, lowest = d, before{}, column{}, cross{};
      Traces<V> traces;
      // `column` is the squared norm of the inverse's latest column, and `cross` the sum of its
      // squared products with the others.
      const auto account = [&](V reciprocal) {
        cross = reciprocal * before * (cross + column * column);
        column = reciprocal * (1 + before * column);
        traces = {traces.first + column, traces.second + (column * column + 2 * cross)};
      };
      for (Index i = 0; i < last; ++i) {
        const V sum = d + e[i], reciprocal = 1 / sum, next = q[i + 1];
        d = d * next * reciprocal - shift;
        lowest = smaller(d, lowest);
        account(reciprocal);
        before = e[i] * next * reciprocal;
        q[i] = is_open ? sum : q[i];
        e[i] = is_open ? before : e[i];
      }
      d += std::exchange(left_over, V{});
      q[last] = is_open ? d : q[last];
      shorter.take_where(is_open, traces);
      account(1 / d);
      whole.take_where(is_open, traces);
      shifted = is_open ? shifted + shift : shifted;
      has_failed |= is_open & ~((lowest >= 0) & (d >= 0));
    }
    q[last] += shifted;
    left_over = e[last - 1];
    whole = std::exchange(shorter, {});
  }
  if (n > 1) {
    const V first = q[0] + e[0], second = q[1] + left_over, gap = first - second;
    const V larger_value = (first + second + square_root(gap * gap + 4 * e[0] * q[1])) * R{0.5};
    q[1] = shifted + (larger_value > 0 ? (q[0] * q[1] + first * left_over) / larger_value : 0);
    q[0] = shifted + larger_value;
  }
  return ~has_failed;
}

}  // namespace

template <class T>
Lanewise<T> Dqds<T>::find(View<T> triangle, std::span<Reals<T>> values) const {
  const View<T> a = work_.view;
  for (Index j = 0; j < a.cols; ++j) {
    for (Index i = 0; i < a.rows; ++i) a(i, j) = i <= j ? triangle(i, j) : Pack<T>{};
  }
  bidiagonalise<T>(a, values.data(), above_.data());
  const Lanewise<T> has_worked = iterate(a.rows, values.data(), above_.data());
  for (Reals<T>& value : values) value = square_root(value);
  sort<T>(values, {}, Order::kDescending);
  // Below this, products of squares may have underflowed.
  return has_worked & (values.back() > kEpsilon<T> * values.front());
}

#define INSTANTIATE(T) template class Dqds<T>;
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise::lanes
