// Rotations are saved up and applied a band of rows at a time (Van Zee, van de Geijn and
// Quintana-Orti, Restructuring the tridiagonal and bidiagonal QR algorithms for performance, 2014).
#include "kernels/turns.hpp"

#include "support/parallel.hpp"
#include "support/sizes.hpp"

namespace linwise {

template <class R>
Turns<R>::Turns(Index n, int threads)
    : n_(n),
      bands_(ceil_div(n, kBandRows)),
      threads_(threads),
      memory_(2 * bands_ * n * kBandVectors),
      pairs_(kMostWaiting * n) {
  std::fill_n(memory_.data(), 2 * bands_ * n * kBandVectors, splat(kNegligible * kEpsilon<R>));
  for (Index side = 0; side < 2; ++side) {
    for (Index j = 0; j < n; ++j) {
      band(side, j / kBandRows)[j * kBandVectors + j % kBandRows / kLanes<R>][j % kLanes<R>] = 1;
    }
  }
}

template <class R>
auto Turns<R>::sweep(Index first, Index count) -> Pair* {
  if (sweeps_ == kMostWaiting) flush();
  waiting_[sweeps_++] = {first, count};
  return &pairs_[std::exchange(used_, used_ + count)];
}

template <class R>
template <Index Vectors>
void Turns<R>::turn_band(Index side, Index number) const {
  // A window of columns stays in L1 while all the sweeps pass, each one column behind the one
  // before.
  constexpr Index kWindow = 64;
  Vec<R>* const columns = band(side, number);
  for (Index window = 0; window < n_ + sweeps_; window += kWindow) {
    const Pair* pairs = pairs_.data();
    for (Index s = 0; s < sweeps_; pairs += waiting_[s++].count) {
      const auto [start, count] = waiting_[s];
      const Index first = std::max(window - s, start),
                  end = std::min(window + kWindow - s, start + count);
      if (first >= end) continue;
      Vec<R>* column = columns + first * kBandVectors;
      Vec<R> carried[Vectors];
      LINWISE_UNROLL for (Index v = 0; v < Vectors; ++v) carried[v] = column[v];
      for (Index j = first; j < end; ++j, column += kBandVectors) {
        const auto [cosine, sine] = pairs[j - start].sides[side];
        LINWISE_UNROLL for (Index v = 0; v < Vectors; ++v) {
          const Vec<R> next = column[kBandVectors + v];
          column[v] = cosine * carried[v] + sine * next;
          carried[v] = cosine * next - sine * carried[v];
        }
      }
      LINWISE_UNROLL for (Index v = 0; v < Vectors; ++v) column[v] = carried[v];
    }
  }
}

template <class R>
void Turns<R>::flush() {
  const int threads = threads_for(4.0 * used_ * n_, kMultiplyAddsPerThread, threads_);
  parallel_ranges(2 * bands_, 1, threads, [&](Index first, Index count) {
    for (Index task = first; task < first + count; ++task) {
      const Index number = task % bands_, rows = std::min(kBandRows, n_ - number * kBandRows);
      with_fixed<1, kBandVectors>(ceil_div(rows, kLanes<R>), [&](auto vectors) {
        this->template turn_band<vectors>(task / bands_, number);
      });
    }
  });
  sweeps_ = used_ = 0;
}

#define INSTANTIATE(T) template class Turns<T>;
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
