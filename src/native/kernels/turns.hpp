// Square orthogonal matrices that are built up from sweeps of plane rotations.
#pragma once

#include "support/scratch.hpp"
#include "support/simd.hpp"

namespace linwise {

// The left and the right factor of a decomposition. Both start as the identity.
template <class R>
class Turns {
 public:
  struct Turn {
    R cosine, sine;
  };
  struct Pair {
    Turn sides[2];
  };

  // Entries below this count as zero. Left alone, they would dwindle to subnormal numbers, which
  // are slow.
  static constexpr R kNegligible = kEpsilon<R> * kEpsilon<R>;

  Turns(Index n, int threads);

  // Room for one sweep, in which pair i turns columns first + i and first + i + 1.
  Pair* sweep(Index first, Index count);

  // Applies the sweeps that are waiting.
  void flush();

  R at(int side, Index i, Index j) const {
    const R entry =
        band(side, i / kBandRows)[j * kBandVectors + i % kBandRows / kLanes<R>][i % kLanes<R>];
    return std::abs(entry) < kNegligible ? 0 : entry;
  }

 private:
  // A band of rows stays in cache while many sweeps pass over it.
  static constexpr Index kBandVectors = 4, kBandRows = kBandVectors * kLanes<R>;
  static constexpr Index kMostWaiting = 32;

  struct Waiting {
    Index first, count;
  };

  Vec<R>* band(Index side, Index number) const {
    return &memory_[(side * bands_ + number) * n_ * kBandVectors];
  }
  template <Index Vectors>
  void turn_band(Index side, Index number) const;

  const Index n_, bands_;
  const int threads_;
  const Scratch<Vec<R>> memory_;
  const Scratch<Pair> pairs_;
  Waiting waiting_[kMostWaiting];
  Index sweeps_ = 0, used_ = 0;
};

}  // namespace linwise
