// The implicit QL iteration with Wilkinson's shift (Parlett, The Symmetric Eigenvalue Problem,
// section 8.13), in the steps of LAPACK's steqr. Each lane starts its sweep where its own matrix
// splits, and otherwise stands still. The result is exact for a matrix within a small multiple of n
// epsilon |T|. An entry is negligible only beside its neighbours on the diagonal, which keeps the
// small values of a graded matrix.
//
// It divides where a reciprocal would be quicker, and the build fuses none of its multiplications.
// Rounding errors then cancel as they do in LAPACK. Otherwise they would often cost a graded matrix
// one more sweep, and with it two signs.
#include "kernels/ql.hpp"

#include "support/pack.hpp"

namespace linwise {
namespace {

// A value takes two or three iterations on average. This only bounds their total.
constexpr Index kMostIterationsEach = 30;

// For one matrix, what simd.hpp has for lanes.
template <std::floating_point R>
R square_root(R x) {
  return std::sqrt(x);
}

using linwise::square_root;

// x, or its opposite where `sign` is negative. It takes no branch.
template <class V>
LINWISE_INLINE V times_sign(V x, V sign) {
  if constexpr (Vector<V>) {
    return V(Mask<V>(x) ^ (Mask<V>(sign) & Mask<V>(-V{})));
  } else {
    return x * std::copysign(V{1}, sign);
  }
}

template <class R, class V>
class Iteration : QlProblem<R, V> {
 public:
  using Truth = decltype(V{} < V{});

  explicit Iteration(const QlProblem<R, V>& problem) : QlProblem<R, V>(problem) {}

  Truth run() {
    choose_direction();
    mirror();
    V budget = uniform(R(kMostIterationsEach * n));
    for (Index top = 0; top + 1 < n; ++top) {
      for (Truth is_open; any(is_open = couples(top) & (budget > 0));) {
        budget = is_open ? budget - 1 : budget;
        V last = uniform(R(top));
        Index lowest = top;
        do {
          last = is_open ? uniform(R(lowest + 1)) : last;
        } while (++lowest + 1 < n && any(is_open &= couples(lowest)));
        const Truth is_pair = last == R(top + 1);
        if (any(is_pair)) solve_pair(top, is_pair);
        if (lowest <= top + 1) continue;
        last = is_pair ? uniform(R(top)) : last;
        signs == Signs::kEarlier ? sweep<true>(top, lowest, last) : sweep<false>(top, lowest, last);
      }
    }
    mirror();
    return (budget > 0) & !is_tied_;
  }

 private:
  using Problem = QlProblem<R, V>;
  using Problem::n, Problem::d, Problem::e, Problem::z, Problem::height, Problem::noise,
      Problem::signs;

  static V uniform(R x) { return x - V{}; }

  LINWISE_INLINE Truth couples(Index i) const {
    constexpr R kFloor = 1 / (kCeiling<R> * kCeiling<R>);
    return e[i] * e[i] > kEpsilon<R> * kEpsilon<R> / 4 * magnitude(d[i] * d[i + 1]) + kFloor;
  }

  // QL wants the large end last. LAPACK would choose for each block, so several count as a tie.
  void choose_direction() {
    V first{}, last{}, length{};
    Truth was_coupled{};
    for (Index i = 0; i + 1 < n; ++i) {
      const Truth is_coupled = couples(i);
      is_tied_ |= is_coupled & !was_coupled & (length > 0) & (noise > 0);
      first = (is_coupled & (length == 0)) ? magnitude(d[i]) : first;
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
      for (Index k = 0; k < height; ++k)
        swap_where(is_mirrored_, z[i * height + k], z[j * height + k]);
    }
  }

  LINWISE_INLINE void turn(Index i, V cosine, V sine) const {
    const Index count = height;
    Vec<R>*const left = z + i * count, *const right = left + count;
    for (Index k = 0; k < count; ++k) {
      const Vec<R> x = left[k], y = right[k];
      left[k] = cosine * x - sine * y;
      right[k] = sine * x + cosine * y;
    }
  }

  // [a, b; b, c] in closed form, never mirrored. The value of larger magnitude takes a's place.
  void solve_pair(Index top, Truth chosen) {
    V a = d[top], c = d[top + 1];
    swap_where(is_mirrored_, a, c);
    const V b = e[top], mean = (a + c) * R{0.5}, gap = (a - c) * R{0.5};
    const V radius = square_root(gap * gap + b * b);
    V outer = mean < 0 ? mean - radius : mean + radius, inner = (a * c - b * b) / outer;
    // (-b, reach) is the vector of the value that is nearer to c. Its larger entry is positive.
    const V reach = gap < 0 ? gap - radius : gap + radius;
    const V scale = 1 / square_root(reach * reach + b * b);
    const V sign = (magnitude(reach) > magnitude(b) ? reach : -b) < 0 ? -scale : scale;
    const Truth is_outer_near_a = (mean < 0) == (gap < 0);
    const V cosine = (is_outer_near_a ? -reach : -b) * sign;
    const V sine = (is_outer_near_a ? -b : reach) * sign;
    is_tied_ |= chosen & (smaller(magnitude(mean), magnitude(gap)) < noise);
    swap_where(is_mirrored_, outer, inner);
    d[top] = chosen ? outer : d[top];
    d[top + 1] = chosen ? inner : d[top + 1];
    e[top] = chosen ? 0 : e[top];
    e[top + 1] = chosen ? 0 : e[top + 1];
    turn(top, chosen ? cosine : uniform(R{1}), chosen ? is_mirrored_ ? sine : -sine : 0);
  }

  // One step on rows `top` to `last`, where `last` differs from lane to lane. No cosine is
  // negative, or with the earlier signs none that is larger than its sine.
  template <bool IsEarlier>
  void sweep(Index top, Index lowest, V last) {
    const V gap = (d[top + 1] - d[top]) * R{0.5}, square = e[top] * e[top];
    const V radius = square_root(gap * gap + square);
    const V shift = d[top] - square / (gap < 0 ? gap - radius : gap + radius);
    const V one = uniform(R{1});
    V cosine = one, sine = one, moved{}, lead{}, margin = one;  // From a change of sign.
    for (Index i = lowest - 1; i >= top; --i) {
      const Truth is_active = uniform(R(i)) < last, is_first = uniform(R(i + 1)) == last;
      lead = is_first ? d[i + 1] - shift : lead;
      const V bulge = is_first ? e[i] : sine * e[i], beside = is_first ? e[i] : cosine * e[i];
      const V length_squared = bulge * bulge + lead * lead;
      const V sign = !IsEarlier ? lead : magnitude(lead) > magnitude(bulge) ? lead : one;
      const V length = times_sign(square_root(length_squared), sign);
      // A bulge too small to square is dropped.
      const Truth turns = is_active & (length_squared >= kLeastSafeSquare<R>);
      cosine = turns ? lead / length : one;
      sine = turns ? bulge / length : V{};
      margin = smaller(IsEarlier ? magnitude(cosine) : cosine, margin);
      if (IsEarlier) margin = smaller(magnitude(magnitude(cosine) - magnitude(sine)), margin);
      e[i + 1] = is_active ? is_first ? V{} : turns ? length : lead : e[i + 1];
      const V lower = d[i + 1] - moved, mixed = (d[i] - lower) * sine + 2 * beside * cosine;
      moved = sine * mixed;
      d[i + 1] = lower + moved;
      lead = cosine * mixed - beside;
      turn(i, cosine, sine);
    }
    d[top] -= moved;
    e[top] = R(top) < last ? lead : e[top];
    is_tied_ |= (R(top) < last) & ((magnitude(gap) < noise) | ((margin < kTie<R>)&(noise > 0)));
  }

  Truth is_mirrored_{}, is_tied_{};
};

}  // namespace

template <class R, class V>
auto diagonalise_by_ql(const QlProblem<R, V>& problem) -> decltype(V{} < V{}) {
  return Iteration<R, V>(problem).run();
}

#define INSTANTIATE(R)                                     \
  template bool diagonalise_by_ql(const QlProblem<R, R>&); \
  template Mask<Vec<R>> diagonalise_by_ql(const QlProblem<R, Vec<R>>&);
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
