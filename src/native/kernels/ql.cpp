// The implicit QL iteration with Wilkinson's shift (Parlett, The Symmetric Eigenvalue Problem,
// section 8.13), in the steps of LAPACK's steqr. Each lane starts its sweep where its own matrix
// splits, and otherwise stands still. The result is exact for a matrix within a small multiple of n
// epsilon |T|. An entry is negligible only beside its neighbours on the diagonal, which keeps the
// small values of a graded matrix.
#include "kernels/ql.hpp"

#include "signs.hpp"
#include "support/pack.hpp"

namespace linwise {
namespace {

// A value takes two or three iterations on average. This only bounds their total.
constexpr Index kMostIterationsEach = 30;

template <class R>
class Iteration : QlProblem<R> {
 public:
  using V = Vec<R>;

  explicit Iteration(const QlProblem<R>& problem) : QlProblem<R>(problem) {}

  Mask<V> run() {
    choose_direction();
    mirror();
    V budget = splat(R(kMostIterationsEach * n));
    for (Index top = 0; top + 1 < n; ++top) {
      for (Mask<V> is_open; any(is_open = couples(top) & (budget > 0));) {
        budget = is_open ? budget - 1 : budget;
        V last = splat(R(top));
        for (Index i = top + 1; i < n; ++i) {
          last = is_open ? splat(R(i)) : last;
          if (i + 1 < n) is_open &= couples(i);
        }
        const Mask<V> is_pair = last == R(top + 1);
        if (any(is_pair)) solve_pair(top, is_pair);
        if (any(last > R(top + 1))) sweep(top, is_pair ? splat(R(top)) : last);
      }
    }
    mirror();
    return (budget > 0) & ~is_tied_;
  }

 private:
  using QlProblem<R>::n, QlProblem<R>::d, QlProblem<R>::e, QlProblem<R>::z, QlProblem<R>::rows,
      QlProblem<R>::epsilon, QlProblem<R>::noise;

  LINWISE_INLINE Mask<V> couples(Index i) const {
    constexpr R kFloor = 1 / (kCeiling<R> * kCeiling<R>);
    return e[i] * e[i] > epsilon * epsilon / 4 * magnitude(d[i] * d[i + 1]) + kFloor;
  }

  // QL wants the large end last. LAPACK would choose for each block, so several count as a tie.
  void choose_direction() {
    V first{}, last{}, length{};
    Mask<V> was_coupled{};
    for (Index i = 0; i + 1 < n; ++i) {
      const Mask<V> is_coupled = couples(i);
      is_tied_ |= is_coupled & ~was_coupled & (length > 0) & (noise > 0);
      first = is_coupled & (length == 0) ? magnitude(d[i]) : first;
      last = is_coupled ? magnitude(d[i + 1]) : last;
      length = is_coupled ? length + 1 : length;
      was_coupled = is_coupled;
    }
    is_mirrored_ = last < first;
    is_tied_ |= (length > 1) & (magnitude(last - first) < noise);
  }

  void mirror() const {
    if (!any(is_mirrored_)) return;
    for (Index i = 0, j = n - 1; i < j; ++i, --j) {
      swap_where(is_mirrored_, d[i], d[j]);
      swap_where(is_mirrored_, e[i], e[j - 1]);
      for (Index k = 0; k < rows; ++k) swap_where(is_mirrored_, z[i * rows + k], z[j * rows + k]);
    }
  }

  LINWISE_INLINE void turn(Index i, V cosine, V sine) const {
    const Index height = rows;
    V *const left = z + i * height, *const right = left + height;
    for (Index k = 0; k < height; ++k) {
      const V x = left[k], y = right[k];
      left[k] = cosine * x - sine * y;
      right[k] = sine * x + cosine * y;
    }
  }

  // [a, b; b, c] in closed form, never mirrored. The value of larger magnitude takes a's place.
  void solve_pair(Index top, Mask<V> chosen) {
    V a = d[top], c = d[top + 1];
    swap_where(is_mirrored_, a, c);
    const V b = e[top], mean = (a + c) * R{0.5}, gap = (a - c) * R{0.5};
    const V radius = square_root(gap * gap + b * b);
    V outer = mean < 0 ? mean - radius : mean + radius, inner = (a * c - b * b) / outer;
    // (-b, reach) is the vector of the value that is nearer to c. Its larger entry is positive.
    const V reach = gap < 0 ? gap - radius : gap + radius;
    const V scale = reciprocal_root(reach * reach + b * b);
    const V sign = (magnitude(reach) > magnitude(b) ? reach : -b) < 0 ? -scale : scale;
    const Mask<V> is_outer_near_a = (mean < 0) == (gap < 0);
    const V cosine = (is_outer_near_a ? -reach : -b) * sign;
    const V sine = (is_outer_near_a ? -b : reach) * sign;
    is_tied_ |= chosen & (smaller(magnitude(mean), magnitude(gap)) < noise);
    swap_where(is_mirrored_, outer, inner);
    d[top] = chosen ? outer : d[top];
    d[top + 1] = chosen ? inner : d[top + 1];
    e[top] = chosen ? 0 : e[top];
    e[top + 1] = chosen ? 0 : e[top + 1];
    turn(top, chosen ? cosine : splat(R{1}), chosen ? is_mirrored_ ? sine : -sine : 0);
  }

  // One step on rows `top` to `last`, where `last` differs from lane to lane. No cosine is
  // negative.
  void sweep(Index top, V last) {
    const V gap = (d[top + 1] - d[top]) * R{0.5}, square = e[top] * e[top];
    const V radius = square_root(gap * gap + square);
    const V shift = d[top] - square / (gap < 0 ? gap - radius : gap + radius);
    const V one = splat(R{1});
    V cosine = one, sine = one, moved{}, lead{}, least_cosine = one;
    for (Index i = static_cast<Index>(largest(last)[0]) - 1; i >= top; --i) {
      const Mask<V> is_active = R(i) < last, is_first = R(i + 1) == last;
      lead = is_first ? d[i + 1] - shift : lead;
      const V bulge = is_first ? e[i] : sine * e[i], beside = is_first ? e[i] : cosine * e[i];
      // A bulge too small to square is dropped.
      const V length_squared = bulge * bulge + lead * lead, scale = reciprocal_root(length_squared);
      const Mask<V> turns = is_active & (length_squared >= kLeastSafeSquare<R>);
      const V length = (lead < 0 ? -length_squared : length_squared) * scale;
      cosine = turns ? magnitude(lead) * scale : one;
      sine = turns ? (lead < 0 ? -bulge : bulge) * scale : V{};
      least_cosine = smaller(cosine, least_cosine);
      e[i + 1] = is_active ? is_first ? V{} : turns ? length : lead : e[i + 1];
      const V lower = d[i + 1] - moved, mixed = (d[i] - lower) * sine + 2 * beside * cosine;
      moved = sine * mixed;
      d[i + 1] = lower + moved;
      lead = cosine * mixed - beside;
      turn(i, cosine, sine);
    }
    d[top] -= moved;
    e[top] = R(top) < last ? lead : e[top];
    const R tie = epsilon > kEpsilon<double> ? kTie<float> : kTie<double>;
    is_tied_ |= (R(top) < last) & ((magnitude(gap) < noise) | ((least_cosine < tie) & (noise > 0)));
  }

  Mask<V> is_mirrored_{}, is_tied_{};
};

}  // namespace

template <class R>
Mask<Vec<R>> diagonalise_by_ql(const QlProblem<R>& problem) {
  return Iteration<R>(problem).run();
}

#define INSTANTIATE(R) template Mask<Vec<R>> diagonalise_by_ql(const QlProblem<R>&);
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
