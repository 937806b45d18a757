// How far apart the nodes of a matrix's graph are, by squaring its pattern as rows of bits.
#pragma once

#include <bit>
#include <cstdint>

#include "support/scratch.hpp"
#include "support/sizes.hpp"

namespace linwise::generic {

// The longest of the shortest paths, rounded up to a power of two, or `most` if that is less.
template <class HasEdge>
Index diameter_ceiling(Index n, Index most, HasEdge has_edge) {
  using Word = std::uint64_t;
  const Index words = ceil_div(n, Index{64}), size = n * words;
  const auto width = [n](Index word) { return std::min<Index>(64, n - 64 * word); };
  const Scratch<Word> memory(2 * size);
  Word *reached = memory.data(), *further = reached + size;
  for (Index i = 0; i < n; ++i) {
    for (Index word = 0; word < words; ++word) {
      Word bits = 0;
      const Index count = width(word);
#pragma omp simd reduction(| : bits)
      for (Index j = 0; j < count; ++j) bits |= Word{has_edge(i, 64 * word + j)} << j;
      reached[i * words + word] = bits;
    }
    reached[i * words + i / 64] |= Word{1} << i % 64;
  }
  for (Index length = 1; length < most; length *= 2, std::swap(reached, further)) {
    for (Index i = 0; i < n; ++i) {
      for (Index target = 0; target < words; ++target) {
        const Word full = ~Word{} >> (64 - width(target));
        Word ends = reached[i * words + target];
        for (Index word = 0; word < words; ++word) {
          for (Word bits = reached[i * words + word]; bits && ends != full; bits &= bits - 1) {
            ends |= reached[(64 * word + std::countr_zero(bits)) * words + target];
          }
        }
        further[i * words + target] = ends;
      }
    }
    if (std::equal(reached, reached + size, further)) return length;
  }
  return most;
}

}  // namespace linwise::generic
