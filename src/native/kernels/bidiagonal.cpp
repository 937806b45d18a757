// Golub and Kahan's reduction, with one pass over the matrix for each step where LAPACK has two
// (Howell et al., Cache efficient bidiagonalization using BLAS 2.5 operators, 2008). While a row is
// in L1 it takes the reflections from the left and from the right, and adds to the products that
// the next one from the left will need.
//
// B is exactly that of a matrix within a small multiple of epsilon |A| of A (Higham, theorem 19.4).
#include "kernels/bidiagonal.hpp"

#include "kernels/interleave.hpp"
#include "kernels/panel.hpp"
#include "support/exponents.hpp"
#include "support/parallel.hpp"
#include "support/sizes.hpp"

namespace linwise {
namespace {

template <class T>
class Reduction {
 public:
  Reduction(Index rows, Index cols, int threads)
      : rows_(rows),
        cols_(cols),
        width_(ceil_div(cols, kWidth)),
        height_(ceil_div(rows, kWidth)),
        threads_(threads),
        memory_((round_up(rows, kRows) + 2 + parts_for(rows, cols)) * width_ + 2 * height_) {}

  Real<T> load(Matrix<T> a) {
    const Scratch<P> panel(rows_);
    Bits<Reals<T>> peaks{};
    for (Index p = 0; p < width_; ++p) {
      interleave(a.col_range(p * kWidth, kWidth), panel.data());
      for (Index i = 0; i < rows_; ++i) {
        row(i)[p] = select(lanes_before<T>(p, cols_), panel[i], P{});
        peaks = larger(size_bits(row(i)[p]), peaks);
      }
    }
    if (any(poison(Reals<T>(peaks)) != 0)) return 0;
    const Reals<T> level = leveller(largest(Reals<T>(peaks)));
    for (Index e = 0; e < rows_ * width_; ++e) memory_[e] = memory_[e] * level * splat(kCeiling<T>);
    return level[0];
  }

  void run(const Bidiagonal<T>& to) {
    std::fill(row(rows_), products(parts_for(rows_, cols_)), P{});
    // A sweep would turn -0 into 0, and so change the first reflection's sign.
    const T corner = entry(row(0), 0);
    sweep(0, T{}, T{});
    set_lane(column()[0], 0, corner);
    for (Index k = 0; k < cols_; ++k) {
      to.diagonal[k] = reflect_from_left(k, to.q) / double{kCeiling<T>};
      if (k + 1 == cols_) break;
      const auto [beta, tau, overlap] = reflect_from_right(k, to.p);
      to.above[k] = beta / double{kCeiling<T>};
      sweep(k + 1, tau, overlap);
    }
  }

 private:
  using P = Pack<T>;
  static constexpr Index kWidth = kPackLanes<T>;
  // Updated side by side. A group may overhang the rows that are left, at either end.
  static constexpr Index kRows = kIsComplex<T> || kRegisters < 32 || kWidth < 4 ? 2 : 4;

  P* row(Index i) const { return &memory_[i * width_]; }
  // The next sweep subtracts v[i] times `left` and z_i times `right` from row i.
  P* left() const { return row(round_up(rows_, kRows)); }
  P* right() const { return left() + width_; }
  P* v() const { return right() + width_; }
  P* column() const { return v() + height_; }
  // Of the next column with each of the others, in one part of the rows.
  P* products(Index part) const { return column() + height_ + part * width_; }
  static Index parts_for(Index rows, Index cols) {
    return partial_sums_for(static_cast<double>(rows * cols) * (kIsComplex<T> ? 4 : 1));
  }

  // Turns the column into v, and updates row k.
  LINWISE_INLINE Real<T> reflect_from_left(Index k, const Packed<T>& q) {
    Reals<T> tail{};
    for (Index p = k / kWidth; p < height_; ++p)
      tail += ~lanes_before<T>(p, k + 1) ? squared(column()[p]) : 0;
    const Reflector<T> h = reflector_or_none(entry(column(), k), sum(tail));
    for (Index p = (k + 1) / kWidth; p < width_; ++p) {
      const P product = plus_inner(row(k)[p], splat(h.to_vector), products(0)[p]);
      left()[p] = select(~lanes_before<T>(p, k + 1), splat(conjugate(h.tau)) * product, P{});
      row(k)[p] = row(k)[p] - left()[p];
    }
    for (Index p = k / kWidth; p < height_; ++p)
      v()[p] = select(~lanes_before<T>(p, k + 1), column()[p] * splat(h.to_vector), P{});
    if (q.taus) {
      q.taus[k] = h.tau;
      for (Index i = k + 1; i < rows_; ++i) q.vectors(i, k) = entry(v(), i);
    }
    return h.beta;
  }

  // Returns beta, tau, and the product of its vector with `left`.
  LINWISE_INLINE std::tuple<Real<T>, T, T> reflect_from_right(Index k, const Packed<T>& to) {
    const Index first = (k + 1) / kWidth;
    Reals<T> tail{};
    for (Index p = first; p < width_; ++p)
      tail += ~lanes_before<T>(p, k + 2) ? squared(row(k)[p]) : 0;
    const Reflector<T> h = reflector_or_none(entry(row(k), k + 1), sum(tail));
    P overlap{};
    for (Index p = first; p < width_; ++p) {
      const P head = select(~lanes_before<T>(p, k + 1), splat(T{1}), P{});
      right()[p] = select(~lanes_before<T>(p, k + 2), row(k)[p] * splat(h.to_vector), head);
      overlap = plus_inner(overlap, right()[p], left()[p]);
    }
    if (to.taus) {
      to.taus[k] = h.tau;
      for (Index j = k + 2; j < cols_; ++j) to.vectors(j - 1, k) = entry(right(), j);
    }
    return {h.beta, h.tau, sum(overlap)};
  }

  // Updates the rows from k on, and leaves their column k in `column`.
  LINWISE_INLINE void sweep(Index k, T tau, T overlap) {
    const Index first = k / kWidth, packs = width_ - first, height = rows_ - k;
    const Index parts = parts_for(height, cols_ - k);
    const auto top_of = [=, this](Index part) {
      if (part == parts) return round_up(rows_, kRows);
      return std::max((k + height * part / parts) / kWidth * kWidth, k / kRows * kRows);
    };
    // Every other sweep runs backwards, and so starts with the rows that are still in cache.
    const bool is_backwards = k % 2;
    const auto sweep_part = [=, this](Index part) __attribute__((noinline)) {
      const Index top = top_of(part), end = top_of(part + 1);
      if (parts > 1 && threads_ > 1) {
        fetch(right() + first, packs), fetch(left() + first, packs);
        fetch(v() + top / kWidth, (end - top) / kWidth);
      }
      std::fill_n(products(part) + first, packs, P{});
      const Index step = is_backwards ? -kRows : kRows, groups = (end - top) / kRows;
      const Index start = is_backwards ? end - kRows : top;
      const Sweep sweep{k, first, splat(conjugate(tau)), splat(overlap), products(part)};
      // A group's weights are found two groups ahead, so that nothing waits for their sums.
      P weights[2];
      for (Index g = 0; g < std::min<Index>(groups, 2); ++g)
        weights[g] = pass<false, true>(sweep, 0, P{}, start + g * step);
      for (Index g = 0, i = start; g < groups; ++g, i += step) {
        P& own = weights[g % 2];
        own = g + 2 < groups ? pass<true, true>(sweep, i, own, i + 2 * step)
                             : pass<true, false>(sweep, i, own, 0);
      }
    };
    for_each_part(parts, threads_, sweep_part, is_backwards);
    if (parts > 1 && threads_ > 1) {
      fetch(column() + first, height_ - first);
      for (Index part = 1; part < parts; ++part) fetch(products(part) + first, packs);
    }
    for (Index part = 1; part < parts; ++part) {
      for (Index p = first; p < width_; ++p) products(0)[p] = products(0)[p] + products(part)[p];
    }
  }

  struct Sweep {
    Index k, first;
    P tau, overlap;
    P* sums;
  };

  // Updates the group of rows from `top`, and returns the weights z of the group from `later`. A
  // row's weight is in the lane that it has in the column.
  template <bool Updates, bool Weighs>
  LINWISE_INLINE P pass(const Sweep& sweep, std::size_t top, const P& weights, std::size_t later) {
    const Index first = sweep.first, width = width_, lane = top % kWidth,
                own_lane = sweep.k - first * kWidth;
    const P *const ws = left(), *const us = right(), *const b = row(later);
    P *const a = row(top), *const sums = sweep.sums;
    P dots[kRows] = {}, y[kRows], z[kRows], x[kRows];
    if constexpr (Updates) {
      const P corner = spread(ws[first], own_lane);
      LINWISE_UNROLL for (Index i = 0; i < kRows; ++i) {
        y[i] = spread(v()[top / kWidth], lane + i), z[i] = spread(weights, lane + i);
        x[i] = minus_product(spread(a[i * width + first], own_lane), y[i], corner) - z[i];
      }
      P& next = column()[top / kWidth];
      LINWISE_UNROLL for (Index i = 0; i < kRows; ++i) store_lanes<1>(next, lane + i, x[i]);
      if (Index(top) <= sweep.k) [[unlikely]] {
        LINWISE_UNROLL for (Index i = 0; i < kRows; ++i) x[i] =
            Index(top) + i <= sweep.k ? P{} : x[i];
      }
    }
    for (Index p = first; p < width; ++p) {
      const P w = ws[p], u = us[p];
      P total = sums[p];
      LINWISE_UNROLL for (Index i = 0; i < kRows; ++i) {
        if constexpr (Weighs) dots[i] = plus_inner(dots[i], u, b[i * width + p]);
        if constexpr (Updates) {
          P& entries = a[i * width + p];
          entries = minus_product(minus_product(entries, y[i], w), z[i], u);
          total = plus_inner(total, x[i], entries);
        }
      }
      if constexpr (Updates) sums[p] = total;
    }
    if constexpr (!Weighs) return P{};
    return sweep.tau * minus_product(sums_in_turn<kRows>(dots), v()[later / kWidth], sweep.overlap);
  }

  const Index rows_, cols_, width_, height_;
  const int threads_;
  const Scratch<P> memory_;
};

}  // namespace

template <class T>
Real<T> bidiagonalise(Matrix<T> a, const Bidiagonal<T>& result, int threads) {
  Reduction<T> reduction(a.rows, a.cols, threads);
  const Real<T> level = reduction.load(a);
  if (level > 0) reduction.run(result);
  return level;
}

#define INSTANTIATE(T) template Real<T> bidiagonalise(Matrix<T>, const Bidiagonal<T>&, int);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
