// Each lane finds one root of the characteristic polynomial. Bisection by Sturm's count of sign
// changes parts it from its neighbours, and Laguerre's iteration finishes it (Li and Zeng, The
// Laguerre iteration in solving the symmetric tridiagonal eigenproblem, 1994). That is several
// times the arithmetic of the QL iteration, but none of it divides or waits for another root.
//
// Each evaluation is exact for entries with small relative errors, so a value that the entries
// determine to high relative accuracy is found to that (Wilkinson, The Algebraic Eigenvalue
// Problem, section 5.40; Fernando, Accurately counting singular values, 1998).
#include "kernels/sturm.hpp"

#include "support/pack.hpp"
#include "support/parallel.hpp"

namespace linwise {
namespace {

using V = Vec<double>;

// Enough to hide the latency of the recurrence, with its derivatives in registers.
constexpr Index kVectors = kRegisters == 32 ? 3 : 2, kRoots = kVectors * kLanes<double>;
constexpr Index kLeastRows = 12;

// The matrix is scaled so that the terms of the recurrence cannot grow. They start high, and are
// raised again before they could have lost this much.
constexpr double kStart = 0x1p300, kMostShrinking = 0x1p-700, kLeast = 0x1p-400;

// The first coefficients of a polynomial's expansion about x.
template <int Count>
struct Series {
  V terms[Count] = {};

  LINWISE_INLINE V below(int k) const { return k > 0 ? terms[k - 1] : V{}; }
};

// Each form advances `minor`, the leading minor of the matrix less x, with one other polynomial.
struct Tridiagonal {
  double diagonal, square_before;

  double determinant() const { return square_before; }

  template <int Count>
  LINWISE_INLINE void advance(V x, Series<Count>& minor, Series<Count>& before) const {
    const Series<Count> old = minor;
    const V shifted = diagonal - x;
    LINWISE_UNROLL for (int k = 0; k < Count; ++k) {
      const V rest = square_before * before.terms[k];
      minor.terms[k] = shifted * old.terms[k] - (k > 0 ? rest + old.below(k) : rest);
    }
    before = old;
  }
};

// For B^T B, without forming it: the stationary qd recurrence, cleared of its denominators.
struct Bidiagonal {
  double square, square_before;

  double determinant() const { return square * square_before; }

  template <int Count>
  LINWISE_INLINE void advance(V x, Series<Count>& minor, Series<Count>& excess) const {
    const Series<Count> old = minor;
    LINWISE_UNROLL for (int k = 0; k < Count; ++k) {
      const V rest = square_before * excess.terms[k];
      excess.terms[k] = (k > 0 ? rest - old.below(k) : rest) - x * old.terms[k];
      minor.terms[k] = square * old.terms[k] + excess.terms[k];
    }
  }
};

template <class Body>
LINWISE_INLINE void for_each_vector(Body body) {
  LINWISE_UNROLL for (Index v = 0; v < kVectors; ++v) body(v);
}

// What is known of where a root lies.
struct Bracket {
  V number, low, high;
  // No other root lies between these. They are the wrong way round until that has been seen.
  V clear_from = splat(1.0), clear_to = splat(-1.0);

  V far() const { return magnitude(low) > magnitude(high) ? low : high; }
  Mask<V> is_isolated() const { return (clear_from < 1) & (clear_to > -1); }
  Mask<V> is_closed(double epsilon) const {
    // Under directed rounding, the middle of a narrower bracket could be one of its ends.
    const double narrowest = std::max(epsilon, 1.5 * kEpsilon<double>);
    return (high - low <= narrowest * magnitude(far())) | (magnitude(far()) < kLeast);
  }

  // A root may be any number of binades nearer to zero than the far end is.
  V middle() const {
    const V end = far(), product = low * high;
    const V root = square_root(product > 0 ? product : smaller(magnitude(end), splat(0.25)));
    const V by_binades = product > 0 ? (end > 0 ? root : -root) : end * root;
    return 2 * product > end * end ? (low + high) / 2 : by_binades;
  }

  void narrow(V x, Mask<V> is_above) { low = is_above ? x : low, high = is_above ? high : x; }

  void narrow_by_count(V x, V below) {
    // Rounding can make the counts disagree, but must not turn a bracket inside out.
    narrow(smaller(larger(x, low), high), below <= number);
    clear_from = below == number ? smaller(x, clear_from) : clear_from;
    clear_to = below == number + 1 ? larger(x, clear_to) : clear_to;
  }
};

template <class Row>
class Polynomial {
 public:
  explicit Polynomial(Index n) : rows(n), n_(n), ends_(n) {}

  // The bounds on the roots must lie within 1/2 of zero.
  bool find_roots(double low, double high, double* roots, double epsilon, int limit) {
    if (!plan_stretches()) return false;
    const int threads = threads_for(static_cast<double>(n_ * n_), kElementsPerThread / 2, limit);
    parallel_ranges(n_, kRoots, threads, [&](Index first, Index count) {
      for (Index j = first; j < first + count; j += kRoots) find_some(j, low, high, roots, epsilon);
    });
    return std::all_of(roots, roots + n_, [](double x) { return std::abs(x) > kLeast; });
  }

  const Scratch<Row> rows;

 private:
  // A row shrinks the pair of polynomials by no more than half of its determinant.
  bool plan_stretches() {
    double shrinking = 1;
    for (Index i = 1; i < n_; ++i) {
      const double factor = rows[i].determinant() / 2;
      if (!(factor > kLeast)) return false;
      if (shrinking < kMostShrinking / factor) ends_[stretches_++] = i, shrinking = 1;
      shrinking *= factor;
    }
    ends_[stretches_++] = n_;
    return true;
  }

  // With one term, it gives the number of roots below x in place of the value.
  template <int Count>
  LINWISE_INLINE void evaluate(const V* x, Series<Count>* results) const {
    Series<Count> minors[kVectors], others[kVectors];
    Bits<V> changes[kVectors] = {};
    for_each_vector([&](Index v) { minors[v].terms[0] = splat(kStart); });
    for (Index stretch = 0, i = 0; stretch < stretches_; ++stretch) {
      if (stretch > 0) for_each_vector([&](Index v) { raise(minors[v], others[v]); });
#pragma GCC unroll 2
      for (const Index end = ends_[stretch]; i < end; ++i) {
        const Row row = rows[i];
        for_each_vector([&](Index v) __attribute__((always_inline)) {
          const V old = minors[v].terms[0];
          row.advance(x[v], minors[v], others[v]);
          if (Count == 1) changes[v] += (Bits<V>(old) ^ Bits<V>(minors[v].terms[0])) >> 63;
        });
      }
    }
    for_each_vector([&](Index v) {
      results[v] = minors[v];
      if (Count == 1) results[v].terms[0] = V(changes[v] | Bits<V>(splat(0x1p52))) - 0x1p52;
    });
  }

  template <int Count>
  LINWISE_INLINE static void raise(Series<Count>& minor, Series<Count>& other) {
    const V factor =
        kStart * reciprocal_binade(larger(magnitude(minor.terms[0]), magnitude(other.terms[0])));
    LINWISE_UNROLL for (int k = 0; k < Count; ++k) {
      minor.terms[k] *= factor, other.terms[k] *= factor;
    }
  }

  [[gnu::noinline]] void find_some(Index first, double low, double high, double* roots,
                                   double epsilon) const {
    Bracket brackets[kVectors];
    V x[kVectors];
    for_each_vector([&](Index v) {
      Bracket& b = brackets[v];
      // Spare lanes repeat the last root.
      b.number =
          smaller(lane_numbers<double>() + double(first + v * kLanes<double>), splat(n_ - 1.0));
      b.low = splat(low), b.high = splat(high);
      b.clear_from = b.number == 0 ? -1 : b.clear_from;
      b.clear_to = b.number == n_ - 1.0 ? 1 : b.clear_to;
    });
    search_together(brackets, epsilon);
    isolate(brackets, x, epsilon);
    refine(brackets, x, epsilon);
    std::copy_n(reinterpret_cast<double*>(x), std::min(kRoots, n_ - first), roots + first);
  }

  // The lanes spread evenly over the span of all their roots, for as long as that shrinks quickly.
  void search_together(Bracket* brackets, double epsilon) const {
    for (double old_span = INFINITY;;) {
      const double low = brackets[0].low[0],
                   span = brackets[kVectors - 1].high[kLanes<double> - 1] - low;
      if (2 * span > std::exchange(old_span, span) || are_parted(brackets, epsilon)) return;
      V x[kVectors];
      for_each_vector([&](Index v) {
        x[v] = low + (lane_numbers<double>() + (v * kLanes<double> + 0.618)) * (span / kRoots);
      });
      Series<1> counts[kVectors];
      evaluate(x, counts);
      for (Index from = 0; from < kVectors; ++from) {
        for (Index lane = 0; lane < kLanes<double>; ++lane) {
          const V point = spread(x[from], lane), below = spread(counts[from].terms[0], lane);
          for_each_vector([&](Index v) { brackets[v].narrow_by_count(point, below); });
        }
      }
    }
  }

  static bool are_parted(const Bracket* brackets, double epsilon) {
    return std::all_of(brackets, brackets + kVectors, [=](const Bracket& b) {
      return all(b.is_isolated() | b.is_closed(epsilon));
    });
  }

  // Leaves x in the middle of each bracket.
  void isolate(Bracket* brackets, V* x, double epsilon) const {
    for (;;) {
      for_each_vector([&](Index v) { x[v] = brackets[v].middle(); });
      if (are_parted(brackets, epsilon)) return;
      Series<1> counts[kVectors];
      evaluate(x, counts);
      for_each_vector([&](Index v) { brackets[v].narrow_by_count(x[v], counts[v].terms[0]); });
    }
  }

  // A step that leaves the bracket, or is not half as long as the last, gives way to bisection.
  void refine(Bracket* brackets, V* x, double epsilon) const {
    const double n = double(n_);
    Mask<V> is_open[kVectors], was_exact[kVectors] = {}, any_open{};
    V longest[kVectors];
    for_each_vector([&](Index v) {
      any_open |= is_open[v] = ~brackets[v].is_closed(epsilon);
      longest[v] = splat(1.0);
    });
    while (any(std::exchange(any_open, Mask<V>{}))) {
      Series<3> series[kVectors];
      evaluate(x, series);
      for_each_vector([&](Index v) {
        Bracket& b = brackets[v];
        const auto [value, slope, bend] = series[v].terms;
        const Mask<V> is_odd = (Mask<V>(b.number + 0x1p52) & 1) != 0,
                      is_above = (value < 0) == is_odd;
        b.narrow(x[v], is_above);
        const V reciprocal = 1 / value, ratio = slope * reciprocal;
        const V variance = (n - 1) * ((n - 1) * ratio * ratio - 2 * n * bend * reciprocal);
        const V step = n / (square_root(variance) - (is_above ? ratio : -ratio));
        const V next = x[v] + (is_above ? step : -step);
        const Mask<V> is_good =
            (step > 0) & (step <= longest[v]) & (next >= b.low) & (next <= b.high);
        // The step misses by its cube times half the other roots' sum of reciprocal squared gaps.
        const V gap = smaller(x[v] - b.clear_from, b.clear_to - x[v]), share = step / gap;
        const Mask<V> is_exact = is_good & (n * step * share * share <= epsilon * magnitude(next));
        // After an exact step, a bad one can only be rounding error.
        is_open[v] &= (value != 0) & (is_good | ~was_exact[v]);
        x[v] = is_open[v] ? is_good ? next : b.middle() : x[v];
        // Unless it cancels digits of x, an exact step is the last.
        is_open[v] &= ~(is_exact & (64 * step < magnitude(next))) & ~b.is_closed(epsilon);
        longest[v] = is_good ? step / 2 : b.high - b.low;
        was_exact[v] = is_exact;
        any_open |= is_open[v];
      });
    }
  }

  const Index n_;
  const Scratch<Index> ends_;
  Index stretches_ = 0;
};

// A power of two that brings the number under 1/2.
double scale_for(double bound) { return reciprocal_binade(splat(bound))[0] / 4; }

}  // namespace

bool find_eigenvalues_in_lanes(Index n, double* d, const double* squares, double epsilon,
                               int threads) {
  if (n < kLeastRows) return false;
  double diagonal = std::abs(d[n - 1]), square = 0;
  for (Index i = 0; i + 1 < n; ++i)
    diagonal = std::max(diagonal, std::abs(d[i])), square = std::max(square, squares[i]);
  const double scale = scale_for(diagonal + 2 * std::sqrt(square));
  Polynomial<Tridiagonal> polynomial(n);
  for (Index i = 0; i < n; ++i)
    polynomial.rows[i] = {d[i] * scale, i > 0 ? squares[i - 1] * scale * scale : 0};
  const Scratch<double> roots(n);
  if (!polynomial.find_roots(-0.5, 0.5, roots.data(), epsilon, threads)) return false;
  for (Index i = 0; i < n; ++i) d[i] = roots[i] / scale;
  return true;
}

bool find_singular_values_in_lanes(Index n, double* d, const double* e, double epsilon,
                                   int threads) {
  if (n < kLeastRows) return false;
  double diagonal = std::abs(d[n - 1]), beside = 0;
  for (Index i = 0; i + 1 < n; ++i)
    diagonal = std::max(diagonal, std::abs(d[i])), beside = std::max(beside, std::abs(e[i]));
  const double scale = scale_for(diagonal + beside);
  Polynomial<Bidiagonal> polynomial(n);
  for (Index i = 0; i < n; ++i)
    polynomial.rows[i] = {squared(d[i] * scale), i > 0 ? squared(e[i - 1] * scale) : 0};
  const Scratch<double> roots(n);
  if (!polynomial.find_roots(0, 0.25, roots.data(), epsilon, threads)) return false;
  for (Index i = 0; i < n; ++i) d[i] = std::sqrt(roots[i]) / scale;
  return true;
}

}  // namespace linwise
