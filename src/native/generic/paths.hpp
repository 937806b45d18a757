// How far apart the nodes of a matrix's graph are, by squaring its pattern as rows of bits.
#pragma once

#include <bit>
#include <cstdint>

#include "support/scratch.hpp"
#include "support/sizes.hpp"

namespace linwise::generic {

// The least power of two such that, if any path leads from i to j, one of at most that length does.
template <class HasEdge>
Index diameter_ceiling(Index n, HasEdge has_edge) {
  using Word = std::uint64_t;
  const Index words = ceil_div(n, Index{64}), size = n * words;
  const Scratch<Word> memory(2 * size);
  Word *reached = memory.data(), *further = reached + size;
  std::fill_n(reached, size, Word{});
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < n; ++j) {
      reached[i * words + j / 64] |= Word{i == j || has_edge(i, j)} << j % 64;
    }
  }
  for (Index length = 1;; length *= 2, std::swap(reached, further)) {
    for (Index place = 0; place < size; ++place) {
      const Word *row = reached + place / words * words, *column = reached + place % words;
      Word ends = 0;
      for (Index word = 0; word < words; ++word) {
        for (Word bits = row[word]; bits; bits &= bits - 1) {
          ends |= column[(64 * word + std::countr_zero(bits)) * words];
        }
      }
      further[place] = ends;
    }
    if (std::equal(reached, reached + size, further)) return length;
  }
}

}  // namespace linwise::generic
