// A tile has code for each height, and a mask for its last vector, so nothing is padded (Heinecke
// et al., LIBXSMM, 2016). Each part of an entry is a running sum, or for complex numbers two.
#include "kernels/tile.hpp"

namespace linwise {
namespace {

// Hides where a pointer came from. The optimiser would otherwise keep what lies there, or is
// derived from it, in registers that the tile's loop needs.
template <class T>
LINWISE_INLINE T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

// Turns a tile's sums into entries, with the product's sign and conjugation.
template <class T>
struct Finish {
  Reals<T> of_real, of_imaginary, zero{};
  Mask<Reals<T>> poisons{};

  explicit Finish(const Product<T>& p) {
    const Real<T> sign = p.update == Update::kSubtract ? -1 : 1;
    const Real<T> of_a = p.conjugated == Factor::kA ? -sign : sign;
    const Real<T> of_b = p.conjugated == Factor::kB ? -sign : sign;
    of_real = kIsComplex<T> ? alternating(sign, of_b) : splat(sign);
    of_imaginary = alternating(-sign * of_a * of_b, of_a);
  }

  LINWISE_INLINE Reals<T> added(Reals<T> old, const WeightedSum<T>& sum) const {
    old += of_real * sum.by_part[0];
    if constexpr (kIsComplex<T>) old += of_imaginary * with_parts_swapped(sum.by_part[1]);
    return old;
  }

  LINWISE_INLINE Reals<T> assigned(const WeightedSum<T>& sum) const {
    return kIsComplex<T> ? added(zero, sum) : sum.by_part[0];
  }

  LINWISE_INLINE void check(Reals<T> entries) { poisons |= Mask<Reals<T>>(entries * zero); }
};

template <class T, Index Rows, Index Vectors, bool Ragged>
bool multiply_sized(const Product<T>& p, const Repeats& repeats) {
  constexpr Index kLast = Vectors - 1, kStep = kLanes<T>;
  const Index rest = p.c.cols - kLast * kStep, c_stride = p.c.row_stride;
  const auto read = [&](const T* row, Index v) {
    return Ragged && v == kLast ? load_first(row + v * kStep, rest) : load(row + v * kStep);
  };
  const auto write = [&](T* row, Index v, Reals<T> entries) {
    Ragged&& v == kLast ? store_first(row + v * kStep, entries, rest)
                        : store(row + v * kStep, entries);
  };
  Finish<T> shared(p);
  Matrix<T> a = p.a;
  T *b = p.b.data, *c = p.c.data;
  for (Index left = repeats.count; left > 0; --left) {
    // The rows of a large c are too far apart for the processor to fetch by itself.
    if (c_stride > 2 * kTileCols<T>) {
      const T* row = opaque(c);
      LINWISE_UNROLL for (Index i = 0; i < Rows; ++i, row = opaque(row + c_stride)) {
        LINWISE_UNROLL for (Index v = 1; v <= Vectors; ++v) __builtin_prefetch(row + v * kStep - 1);
      }
    }
    const Index line = repeats.count - left, pace = repeats.pace * sizeof(T);
    // An integer, since it may pass the end of its array.
    auto ahead =
        reinterpret_cast<std::uintptr_t>(line < repeats.ahead_lines ? repeats.ahead : a.data);
    if (line < repeats.ahead_lines) ahead += line * repeats.ahead_step * sizeof(T);
    const Tile<T, Rows, Vectors> tile(a, b, p.b.row_stride, a.cols, [&](const T* row, Index v) {
      if (!Ragged && v == 0)
        __builtin_prefetch(reinterpret_cast<void*>(std::exchange(ahead, ahead + pace)), 0, 2);
      return read(row, v);
    });
    const auto each = [&](auto body) __attribute__((always_inline)) {
      T* row = opaque(c);
      tile.each([&](Index i, Index v) __attribute__((always_inline)) {
        body(row, i, v);
        if (v == kLast) row = opaque(row + c_stride);
      });
    };
    Finish<T> finish = *opaque(&shared);
    // A masked store delays the loads that overlap it, so all the loads go first.
    Reals<T> entries[Rows][Vectors];
    if (p.update == Update::kAssign) {
      tile.each([&](Index i, Index v) { entries[i][v] = finish.assigned(tile.sums[i][v]); });
    } else {
      each([&](T* row, Index i, Index v) {
        entries[i][v] = finish.added(read(row, v), tile.sums[i][v]);
      });
    }
    each([&](T* row, Index i, Index v) { write(row, v, entries[i][v]); });
    if (p.update != Update::kSubtract) {
      tile.each([&](Index i, Index v) { finish.check(entries[i][v]); });
      opaque(&shared)->poisons = finish.poisons;
    }
    a.data += repeats.a_step, b += repeats.b_step, c += repeats.c_step;
  }
  return !any(Reals<T>(shared.poisons) != 0);
}

template <class T, Index Vectors, bool Ragged>
bool multiply_by_height(const Product<T>& p, const Repeats& repeats) {
  constexpr Index kMostRows = Vectors == 3 ? kTileRows<T> / 2 : kTileRows<T>;
  static constexpr auto kKernels = []<Index... I>(std::integer_sequence<Index, I...>) {
    return std::array{multiply_sized<T, I + 1, Vectors, Ragged>...};
  }(std::make_integer_sequence<Index, kMostRows>{});
  if (p.c.rows <= kMostRows) return kKernels[p.c.rows - 1](p, repeats);
  const Index half = p.c.rows / 2;
  const bool is_finite = kKernels[half - 1](p, repeats);
  return kKernels[p.c.rows - half - 1](p.row_range(half, p.c.rows), repeats) && is_finite;
}

}  // namespace

template <class T>
bool multiply_tiles(const Product<T>& first, const Repeats& repeats) {
  if (first.c.cols == kTileCols<T>) return multiply_by_height<T, 2, false>(first, repeats);
  if (first.c.cols <= kLanes<T>) return multiply_by_height<T, 1, true>(first, repeats);
  if constexpr (kRegisters == 32) {
    if (first.c.cols > kTileCols<T>) return multiply_by_height<T, 3, true>(first, repeats);
  }
  return multiply_by_height<T, 2, true>(first, repeats);
}

#define INSTANTIATE(T) template bool multiply_tiles(const Product<T>&, const Repeats&);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
