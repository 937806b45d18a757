// The implicit QR iteration. An entry is negligible only beside the singular values that it could
// move, and a block whose small values a shift would blur is swept without one. So each value of
// the bidiagonal matrix has a small relative error, however small it is (Demmel and Kahan, Accurate
// singular values of bidiagonal matrices, 1990).
//
// Single precision is iterated in double, which is as quick for this scalar work.
#include "kernels/bidiagonal_svd.hpp"

namespace linwise {
namespace {

// A value takes about two sweeps. This only bounds the loop.
constexpr Index kMostSweepsEach = 40;
// A shift may blur the least value by this many epsilons for each row, as in LAPACK.
constexpr double kMostBlur = 100;

// A sum of squares below this may have lost digits to underflow.
constexpr double kLeastSquares = 1e-290;

struct Givens {
  double cosine, sine, length;

  Givens(double f, double g) {
    const double squares = f * f + g * g;
    if (squares > kLeastSquares) [[likely]] {
      length = std::sqrt(squares);
    } else if ((length = std::hypot(f, g)) < 1e-300) {
      cosine = 1, sine = 0, length = f;
      return;
    }
    cosine = f / length;
    sine = g / length;
  }

  // Thousands of these follow one another, so each keeps lengths as nearly as it can.
  template <class R>
  typename Turns<R>::Turn rounded() const {
    const double shortfall = (1 - cosine * cosine - sine * sine) / 2;
    const auto kept = [=](double x) {
      return std::abs(x) < Turns<R>::kNegligible ? R{0} : R(x + x * shortfall);
    };
    return {kept(cosine), kept(sine)};
  }
};

// The diagonal d[0] to d[count] with e above it, none of which is negligible.
struct Block {
  double *d, *e;
  Index count;

  // The smaller singular value of its last two rows.
  double shift() const {
    const double f = std::abs(d[count - 1]), g = e[count - 1], h = std::abs(d[count]);
    const double twice_larger = Givens(f + h, g).length + Givens(std::abs(f - h), g).length;
    return 2 * f * (h / twice_larger);
  }

  // Both call record(i, left, right) for each pair of rotations.
  template <class Record>
  void sweep(double shift, Record record) const {
    double f = (std::abs(d[0]) - shift) * (std::copysign(1, d[0]) + shift / d[0]), g = e[0];
    double diagonal = d[0], above = e[0];
    for (Index i = 0; i < count; ++i) {
      const Givens right(f, g);
      if (i > 0) e[i - 1] = right.length;
      // Its direction does not depend on the first rotation's length, so it need not wait for that.
      const double x = f * diagonal + g * above, y = g * d[i + 1];
      const bool is_early = x * x + y * y > kLeastSquares;
      const Givens left =
          is_early ? Givens(x, y)
                   : Givens(right.cosine * diagonal + right.sine * above, right.sine * d[i + 1]);
      const double upper = right.cosine * above - right.sine * diagonal;
      const double lower = right.cosine * d[i + 1], next = i + 1 < count ? e[i + 1] : 0;
      d[i] = is_early ? left.length / right.length : left.length;
      f = left.cosine * upper + left.sine * lower;
      g = left.sine * next;
      diagonal = left.cosine * lower - left.sine * upper;
      above = left.cosine * next;
      record(i, left, right);
    }
    e[count - 1] = f;
    d[count] = diagonal;
  }

  // It subtracts nothing, so every entry keeps its relative accuracy.
  template <class Record>
  void sweep_without_shift(Record record) const {
    Givens right(1, 0), left(1, 0);
    for (Index i = 0; i < count; ++i) {
      right = Givens(d[i] * right.cosine, e[i]);
      if (i > 0) e[i - 1] = left.sine * right.length;
      left = Givens(left.cosine * right.length, d[i + 1] * right.sine);
      d[i] = left.length;
      record(i, left, right);
    }
    const double last = d[count] * right.cosine;
    e[count - 1] = last * left.sine;
    d[count] = last * left.cosine;
  }
};

}  // namespace

template <class R>
bool diagonalise(Index n, double* d, double* e, double floor, Turns<R>* turns) {
  constexpr double kLeastTolerance = std::max<double>(kEpsilon<R> / 2, 8 * kEpsilon<double>);
  // No shift can tell apart values that differ by rounding error, so one that is slow to converge
  // is given more room. LAPACK always allows 100 epsilons.
  double tolerance = kLeastTolerance;
  Index shifts = 0;
  Index budget = kMostSweepsEach * n * n;
  for (Index last = n - 1; last > 0;) {
    if (std::abs(e[last - 1]) <= std::max(tolerance * std::abs(d[last]), floor)) {
      --last, shifts = 0, tolerance = kLeastTolerance;
      continue;
    }
    // From the bottom up: a bound on the least value so far, which judges the next entry above.
    Index first = last;
    double reach = 1 / std::abs(d[last]), widest = reach, largest = std::abs(d[last]);
    for (; first > 0; --first) {
      const double entry = std::abs(e[first - 1]), reciprocal = 1 / std::abs(d[first - 1]);
      if (entry <= floor || entry * reach <= tolerance) break;
      reach = reciprocal + entry * reciprocal * reach;
      widest = std::max(widest, reach);
      largest = std::max({largest, entry, std::abs(d[first - 1])});
    }
    if (first > 0) e[first - 1] = 0;
    if (first == last) continue;
    const Block block{d + first, e + first, last - first};
    if ((budget -= block.count) < 0) return false;
    auto* const pairs = turns ? turns->sweep(first, block.count) : nullptr;
    const auto record = [=](Index i, const Givens& left, const Givens& right) {
      if (pairs) pairs[i] = {{left.rounded<R>(), right.rounded<R>()}};
    };
    const bool may_shift = kEpsilon<double> * largest * widest < kMostBlur * n * kEpsilon<R>;
    may_shift ? block.sweep(block.shift(), record) : block.sweep_without_shift(record);
    if (may_shift && ++shifts > 3) tolerance = std::min(2 * tolerance, 8 * kLeastTolerance);
  }
  if (turns) turns->flush();
  return true;
}

#define INSTANTIATE(T) template bool diagonalise(Index, double*, double*, double, Turns<T>*);
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
