// The implicit QR iteration of Demmel and Kahan, with the tolerances, directions and shifts that
// they chose for LAPACK's bdsqr. Each value has a small relative error.
#include "kernels/bidiagonal_qr.hpp"

#include "signs.hpp"

namespace linwise {
namespace {

// A value takes about two sweeps. This only bounds the loop.
constexpr Index kMostSweepsEach = 40;

template <class R>
constexpr double kRoundoff = kEpsilon<R> / 2;

// The unit roundoff to the power 7/8, but at least ten times it.
template <class R>
constexpr double kTolerance = (sizeof(R) == 4 ? 10 : 98.70149282610821) * kRoundoff<R>;

// The reciprocal of a lower bound on the least value, by a recurrence down the block. It stops at
// an entry that is negligible beside the bound so far, sets that to zero, and returns zero.
template <class R>
double widest_reach(const BidiagonalBlock<R>& block, double tolerance) {
  double reach = 1 / std::abs(block.d(0)), widest = reach;
  for (Index i = 0; i < block.count; ++i) {
    const double entry = std::abs(block.e(i)), reciprocal = 1 / std::abs(block.d(i + 1));
    if (entry * reach <= tolerance) return block.set_e(i, 0), 0;
    reach = entry > 0 ? reciprocal + entry * reciprocal * reach : reciprocal;
    widest = std::max(widest, reach);
  }
  return widest;
}

}  // namespace

template <class R>
BidiagonalQr<R>::BidiagonalQr(Index n, Index cols)
    : n_(n),
      memory_(2 * cols * ceil_div(cols, kLanes<R>)),
      u_{memory_.data(), n, n},
      v_{u_.data + n * u_.height, cols, cols} {
  // Zeros would dwindle through the subnormal numbers, which are slow.
  std::fill(u_.data, v_.data + cols * v_.height, splat(kEpsilon<R> * kEpsilon<R> * kEpsilon<R>));
  for (Index j = 0; j < n; ++j) u()(j, j) = 1;
  for (Index j = 0; j < cols; ++j) v()(j, j) = 1;
}

template <class R>
LINWISE_INLINE void BidiagonalQr<R>::Columns::turn(Index p, Index q, R cosine, R sine) const {
  const R c = cosine, s = unless_negligible<R>(sine);
  const Index count = height;
  Vec<R>*const first = data + p * count, *const second = data + q * count;
  for (Index k = 0; k < count; ++k) {
    const Vec<R> x = first[k], y = second[k];
    first[k] = c * x + s * y;
    second[k] = c * y - s * x;
  }
}

template <class R>
bool BidiagonalQr<R>::run(double* d, double* e, double noise) {
  noise_ = noise;
  if (v_.cols > n_) drop_last_column(d, e);
  if (!iterate(d, e) || is_tied_) return false;
  for (Index j = 0; j < n_; ++j) {
    const R sign = d[j] < 0 ? -1 : 1;
    for (Index k = 0; k < v_.height; ++k) v_.data[j * v_.height + k] *= sign;
    d[j] = std::abs(d[j]);
  }
  return true;
}

// Rotations from the right make it a lower bidiagonal square, and those from the left an upper one.
template <class R>
void BidiagonalQr<R>::drop_last_column(double* d, double* e) {
  const BidiagonalBlock<R> square{d, e, n_ - 1};
  square.change_sides([&](Index i, Givens<R> g) { v_.turn(i, i + 1, g.cosine, g.sine); });
  const Givens<R> last(d[n_ - 1], e[n_ - 1]);
  d[n_ - 1] = last.length;
  v_.turn(n_ - 1, n_, last.cosine, last.sine);
  square.change_sides([&](Index i, Givens<R> g) { u_.turn(i, i + 1, g.cosine, g.sine); });
}

template <class R>
bool BidiagonalQr<R>::iterate(double* d, double* e) {
  constexpr double kFloor = 1 / (double{kCeiling<R>} * kCeiling<R>);
  const double threshold =
      std::max(kTolerance<R> / (widest_reach<R>({d, e, n_ - 1}, -1) * std::sqrt(n_)), kFloor);
  Index budget = kMostSweepsEach * n_ * n_, old_first = 0, old_last = -1;
  bool is_upward = false;
  for (Index last = n_ - 1; last > 0;) {
    Index first = last;
    double largest = std::abs(d[last]);
    for (; first > 0 && std::abs(e[first - 1]) > threshold; --first)
      largest = std::max(largest, std::max(std::abs(d[first - 1]), std::abs(e[first - 1])));
    if (first > 0) e[first - 1] = 0;
    if (last - first < 2) {
      if (first < last) solve_pair(d + first, e[first], first);
      last = first - 1;
      continue;
    }
    // A block is swept from its larger end, and its parts in the same direction.
    if (first > old_last || last < old_first) {
      is_upward = std::abs(d[first]) < std::abs(d[last]);
      mind_tie(d[first], d[last]);
    }
    const Index start = is_upward ? last : first, count = last - first;
    const BidiagonalBlock<R> block{d + start, e + start - is_upward, count, is_upward ? -1 : 1};
    if (std::abs(block.e(count - 1)) <= kTolerance<R> * std::abs(block.d(count))) {
      block.set_e(count - 1, 0);
      continue;
    }
    const R shift = block.shift();
    const double reach = widest_reach(block, kTolerance<R>);
    if (reach == 0) continue;
    if ((budget -= count) < 0) return false;
    old_first = first, old_last = last;
    const bool would_blur = n_ * kTolerance<R> <= kRoundoff<R> * largest * reach;
    sweep(block, start, would_blur || squared(shift / block.d(0)) < kRoundoff<R> ? 0 : shift);
  }
  return true;
}

template <class R>
void BidiagonalQr<R>::sweep(const BidiagonalBlock<R>& block, Index start, R shift) {
  const Columns lefts = block.step > 0 ? u_ : v_, rights = block.step > 0 ? v_ : u_;
  R least_cosine = 1;
  const auto record = [&](Index i, const Givens<R>& left, const Givens<R>& right) {
    const Index p = start + i * block.step, q = p + block.step;
    rights.turn(p, q, right.cosine, right.sine);
    lefts.turn(p, q, left.cosine, left.sine);
    least_cosine = std::min(least_cosine, std::min(left.cosine, right.cosine));
  };
  if (shift == 0) return block.sweep_without_shift(record);
  block.sweep(shift, record);
  is_tied_ |= noise_ > 0 && least_cosine < kTie<R>;
}

// [f, g; 0, h] in closed form, with the larger value first. If h is the larger entry, the matrix is
// read from the bottom up.
template <class R>
void BidiagonalQr<R>::solve_pair(double* d, double g, Index first) {
  mind_tie(d[0], d[1]);
  const bool is_upward = std::abs(d[1]) > std::abs(d[0]);
  const double f = d[is_upward], h = d[!is_upward];
  const double sum = std::abs(f) + std::abs(h), difference = std::abs(f) - std::abs(h);
  const double outer = Givens<double>(sum, g).length, inner = Givens<double>(difference, g).length;
  const double value = (outer + inner) / 2, signed_value = f < 0 ? -value : value;
  // (value - |f|) / g, without cancellation.
  const double excess = (g / (outer + sum) + g / (inner + difference)) / 2;
  const Givens<double> right(f, excess * (value + std::abs(f)));
  const double cosine = (f * right.cosine + g * right.sine) / signed_value;
  const double sine = h * right.sine / signed_value;
  d[0] = signed_value, d[1] = h * (std::abs(f) / value);
  if (is_upward) {
    u_.turn(first, first + 1, right.sine, right.cosine);
    v_.turn(first, first + 1, sine, cosine);
  } else {
    u_.turn(first, first + 1, cosine, sine);
    v_.turn(first, first + 1, right.cosine, right.sine);
  }
}

#define INSTANTIATE(R) template class BidiagonalQr<R>;
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
