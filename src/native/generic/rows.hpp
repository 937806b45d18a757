// A matrix whose rows are whole packs, so that a step on rows needs no loop for a remainder. A pack
// holds neighbouring entries of one matrix, or the same entry of each matrix of a group.
#pragma once

#include "generic/numbers.hpp"
#include "support/scratch.hpp"
#include "support/sizes.hpp"

namespace linwise::generic {

template <class T, Number V>
struct Rows {
  using E = Entry<T, V>;
  static constexpr std::size_t kWidth = Vector<V> ? 1 : kPackLanes<T>;

  Pack<T>* data;
  Index stride;

  static Index pack_of_column(Index j) { return static_cast<std::size_t>(j) / kWidth; }
  static Index packs_for(Index cols) { return pack_of_column(cols + kWidth - 1); }

  Pack<T>* row(Index i) const { return data + i * stride; }

  LINWISE_INLINE E operator()(Index i, Index j) const {
    const V* at = address(i, j);
    if constexpr (kIsComplex<T>) {
      return {at[0], at[kWidth]};
    } else {
      return *at;
    }
  }

  LINWISE_INLINE void set(Index i, Index j, E x) const {
    V* at = address(i, j);
    at[0] = real_part(x);
    if constexpr (kIsComplex<T>) at[kWidth] = x.im;
  }

  // A factor for a whole row.
  template <class Factor>
  LINWISE_INLINE static auto spread(Factor x) {
    if constexpr (Vector<V>) {
      return x;
    } else if constexpr (std::is_same_v<Factor, V>) {
      return splat(x);
    } else {
      return Split<Reals<T>>{splat(x.re), splat(x.im)};
    }
  }

  // The sum of a pack's entries.
  LINWISE_INLINE static V total(Reals<T> x) {
    if constexpr (Vector<V>) {
      return x;
    } else {
      return sum(x);
    }
  }
  LINWISE_INLINE static Split<V> total(Split<Reals<T>> x) { return {total(x.re), total(x.im)}; }

  template <class Factor>
  void scale_row(Index i, Index first_pack, Index end_pack, Factor factor) const {
    const auto all = spread(factor);
    for (Index p = first_pack; p < end_pack; ++p) row(i)[p] = row(i)[p] * all;
  }

  // Calls use(p, sums) for a few packs at a time, with the sums of weight(i) times row i.
  template <class Weight, class Use>
  LINWISE_INLINE void combine(Index first_row, Index end_row, Index first_pack, Index end_pack,
                              Weight weight, Use use) const {
    constexpr Index kMost = kIsComplex<T> && kRegisters < 32 ? 2 : 4;
    for (Index p = first_pack; p < end_pack; p += kMost) {
      with_fixed<1, kMost>(std::min(kMost, end_pack - p), [&]<Index Count>(Fixed<Count>) {
        Pack<T> sums[Count] = {};
        for (Index i = first_row; i < end_row; ++i) {
          const Pack<T> w = spread(weight(i));
          LINWISE_UNROLL for (Index q = 0; q < Count; ++q) {
            sums[q] = plus_product(sums[q], w, row(i)[p + q]);
          }
        }
        use(p, std::span<Pack<T>, Count>(sums));
      });
    }
  }

 private:
  LINWISE_INLINE V* address(Index i, Index j) const {
    const auto column = static_cast<std::size_t>(j);
    return reinterpret_cast<V*>(row(i) + column / kWidth) + column % kWidth;
  }
};

// Rows of zeros, an odd number of packs apart so that a column spreads over the cache's sets.
template <class T, Number V>
class ScratchRows {
 public:
  ScratchRows(Index rows, Index packs)
      : memory_(rows * (packs | 1)), view{memory_.data(), packs | 1} {
    std::fill_n(view.data, rows * view.stride, Pack<T>{});
  }

 private:
  Scratch<Pack<T>> memory_;

 public:
  const Rows<T, V> view;
};

}  // namespace linwise::generic
