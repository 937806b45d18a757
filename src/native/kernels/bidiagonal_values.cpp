// The implicit QR iteration. An entry is negligible only beside the singular values that it could
// move, and a block whose small values a shift would blur is swept without one. So each value of
// the bidiagonal matrix has a small relative error, however small it is (Demmel and Kahan, Accurate
// singular values of bidiagonal matrices, 1990).
//
// Most blocks are quicker by sturm.cpp, which is as accurate. Single precision is iterated in
// double, which lets it take more shifts.
#include "kernels/bidiagonal_values.hpp"

#include "kernels/bidiagonal_sweeps.hpp"
#include "kernels/sturm.hpp"
#include "support/exponents.hpp"

namespace linwise {
namespace {

// A value takes about two sweeps. This only bounds the loop.
constexpr Index kMostSweepsEach = 40;
// A shift may blur the least value by this many epsilons for each row, as in LAPACK.
constexpr double kMostBlur = 100;

}  // namespace

template <class R>
bool find_bidiagonal_values(Index n, double* d, double* e, int threads) {
  constexpr double kFloor = 1 / (double{kCeiling<R>} * kCeiling<R>);
  constexpr double kLeastTolerance = std::max<double>(kEpsilon<R> / 2, 8 * kEpsilon<double>);
  // No shift can tell apart values that differ by rounding error, so one that is slow to converge
  // is given more room. LAPACK always allows 100 epsilons.
  double tolerance = kLeastTolerance;
  Index shifts = 0;
  Index budget = kMostSweepsEach * n * n;
  for (Index last = n - 1, unseen = n; last > 0;) {
    if (std::abs(e[last - 1]) <= std::max(tolerance * std::abs(d[last]), kFloor)) {
      --last, shifts = 0, tolerance = kLeastTolerance;
      continue;
    }
    // From the bottom up: a bound on the least value so far, which judges the next entry above.
    Index first = last;
    double reach = 1 / std::abs(d[last]), widest = reach, largest = std::abs(d[last]);
    for (; first > 0; --first) {
      const double entry = std::abs(e[first - 1]), reciprocal = 1 / std::abs(d[first - 1]);
      if (entry <= kFloor || entry * reach <= tolerance) break;
      reach = reciprocal + entry * reciprocal * reach;
      widest = std::max(widest, reach);
      largest = std::max({largest, entry, std::abs(d[first - 1])});
    }
    if (first > 0) e[first - 1] = 0;
    if (first == last) continue;
    const bool is_new = last < std::exchange(unseen, std::min(unseen, first));
    if (is_new && find_singular_values_in_lanes(last + 1 - first, d + first, e + first, kEpsilon<R>,
                                                threads)) {
      last = first - 1;
      continue;
    }
    const BidiagonalBlock<double> block{d + first, e + first, last - first};
    if ((budget -= block.count) < 0) return false;
    const auto record = [](Index, auto...) {};
    const bool may_shift = kEpsilon<double> * largest * widest < kMostBlur * n * kEpsilon<R>;
    may_shift ? block.sweep(block.shift(), record) : block.sweep_without_shift(record);
    if (may_shift && ++shifts > 3) tolerance = std::min(2 * tolerance, 8 * kLeastTolerance);
  }
  return true;
}

#define INSTANTIATE(R) template bool find_bidiagonal_values<R>(Index, double*, double*, int);
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
