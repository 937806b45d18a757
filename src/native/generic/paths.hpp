// How far apart the nodes of a matrix's graph are, by squaring its pattern as rows of bits.
#pragma once

#include <bit>
#include <cstdint>

#include "support/scratch.hpp"
#include "support/sizes.hpp"

namespace linwise::generic {

using Word = std::uint64_t;

// Bit j of row i says whether node i reaches node j.
struct Pattern {
  Word* data;
  Index n, words;

  Word& at(Index i, Index word) const { return data[i * words + word]; }
  Index width(Index word) const { return std::min<Index>(64, n - 64 * word); }

  // Each node also reaches itself.
  template <class HasEdge>
  void set_row(Index i, HasEdge has_edge) const {
    for (Index word = 0; word < words; ++word) {
      Word bits = 0;
      const Index count = width(word);
#pragma omp simd reduction(| : bits)
      for (Index j = 0; j < count; ++j) bits |= Word{has_edge(i, 64 * word + j)} << j;
      at(i, word) = bits;
    }
    at(i, i / 64) |= Word{1} << i % 64;
  }

  Word square_at(Index i, Index target) const {
    const Word full = ~Word{} >> (64 - width(target));
    Word ends = at(i, target);
    for (Index word = 0; word < words; ++word) {
      for (Word bits = at(i, word); bits && ends != full; bits &= bits - 1) {
        ends |= at(64 * word + std::countr_zero(bits), target);
      }
    }
    return ends;
  }
};

// The longest of the shortest paths, rounded up to a power of two, or `most` if that is less.
template <class HasEdge>
Index diameter_ceiling(Index n, Index most, HasEdge has_edge) {
  const Index words = ceil_div(n, Index{64}), size = n * words;
  const Scratch<Word> memory(2 * size);
  Pattern reached{memory.data(), n, words}, further{memory.data() + size, n, words};
  for (Index i = 0; i < n; ++i) reached.set_row(i, has_edge);
  for (Index length = 1; length < most; length *= 2, std::swap(reached, further)) {
    for (Index i = 0; i < n; ++i) {
      for (Index word = 0; word < words; ++word) further.at(i, word) = reached.square_at(i, word);
    }
    if (std::equal(reached.data, reached.data + size, further.data)) return length;
  }
  return most;
}

}  // namespace linwise::generic
