// Householder's reduction, from the last row up (Parlett, The Symmetric Eigenvalue Problem, section
// 7.4). T is exact for a matrix within a small multiple of n epsilon |A|. One pass over the
// triangle applies a reflection and multiplies by the next.
#include "kernels/tridiagonal.hpp"

#include "kernels/interleave.hpp"
#include "kernels/panel.hpp"
#include "support/parallel.hpp"

namespace linwise {
namespace {

// Row i holds the entries before the diagonal. They are column i of the conjugate matrix, whose
// reflections are the conjugates of ours.
template <class T>
class Reduction {
 public:
  Reduction(Index n, int threads)
      : n_(n),
        width_(ceil_div(n, kWidth)),
        threads_(threads),
        memory_(start_of(round_up(n, kRows)) + (4 + parts_for(n)) * width_),
        diagonal_(width_) {}

  void load(Matrix<T> lower, bool is_turned, Real<T> level) {
    std::fill_n(diagonal_.data(), width_, Reals<T>{});
    std::fill(row(n_), next() + width_, P{});
    parallel_for(width_, threads_to_visit(lower, threads_), [&](Index p) {
      const Index top = p * kWidth, height = n_ - top, cols = std::min(kWidth, height);
      const Scratch<P> panel(height);
      interleave(is_turned ? lower.t().block(0, height - cols, height, cols)
                           : lower.block(top, top, height, cols),
                 panel.data());
      for (Index i = top; i < n_; ++i) {
        P entries = is_turned ? conjugate_reversed(panel[n_ - 1 - i], cols) : panel[i - top];
        entries = entries * splat(level) * splat(kCeiling<T>);
        if (i < top + kWidth) diagonal_[p][i - top] = real_part(entries)[i - top];
        row(i)[p] = select(lanes_before<T>(p, i), entries, P{});
      }
    });
  }

  void run(double* d, double* e, const Packed<T>& q) {
    for (Index k = n_ - 1; k > 0; --k) {
      const Reflector<T> h = reflect(k);
      e[k - 1] = h.beta;
      if (q.taus) {
        const Index j = n_ - 1 - k;
        q.taus[j] = conjugate(h.tau);
        T* const column = q.vectors.at(j, j);
        for (Index i = 0; i < k; ++i) column[k - 1 - i] = conjugate(entry(next(), i));
      }
      sweep(k);
      advance(k, h.tau);
    }
    for (Index i = 0; i < n_; ++i) d[i] = entry(diagonal_.data(), i);
  }

 private:
  using P = Pack<T>;
  static constexpr Index kWidth = kPackLanes<T>;
  // Updated side by side. A group may overhang the rows that are left: `next` is zero there.
  static constexpr Index kRows = kIsComplex<T> || kRegisters < 32 || kWidth < 4 ? 2 : 4;

  // A row ends with the pack that its diagonal entry lies in.
  static Index start_of(std::size_t i) {
    const Index before = i / kWidth;
    return (before + 1) * (before * kWidth / 2 + i % kWidth);
  }
  P* row(Index i) const { return &memory_[start_of(i)]; }
  // The matrix is still to lose v w^H + w v^H, but for its diagonal.
  P* v() const { return vectors_; }
  P* w() const { return v() + width_; }
  P* next() const { return v() + 2 * width_; }
  // The matrix times `next`: what comes from below the diagonal, and from above it in one part of
  // the rows.
  P* dots() const { return v() + 3 * width_; }
  P* products(Index part) const { return v() + (4 + part) * width_; }
  static Index parts_for(Index k) {
    return partial_sums_for(static_cast<double>(k * k) * (kIsComplex<T> ? 2 : 0.5));
  }

  // Of its first `count` lanes.
  LINWISE_INLINE static P conjugate_reversed(const P& given, Index count) {
    P entries = reversed(given);
    for (Index lane = 0; count < kWidth && lane < count; ++lane)
      set_lane(entries, lane, lane_of(given, count - 1 - lane));
    if constexpr (kIsComplex<T>) return conjugate(entries);
    return entries;
  }

  // Makes `next` from row k.
  LINWISE_INLINE Reflector<T> reflect(Index k) {
    const Index last = (k - 1) / kWidth;
    P* const __restrict u = next(), * const __restrict a = row(k);
    const P of_v = conjugate(splat(entry(w(), k))), of_w = conjugate(splat(entry(v(), k)));
    Reals<T> tail{};
    for (Index p = 0; p <= last; ++p) {
      a[p] = minus_product(minus_product(a[p], v()[p], of_v), w()[p], of_w);
      tail += lanes_before<T>(p, k - 1) ? squared(a[p]) : 0;
    }
    const Reflector<T> h = reflector_or_none(entry(a, k - 1), sum(tail));
    for (Index p = 0; p < last; ++p) u[p] = a[p] * splat(h.to_vector);
    const P head = select(lanes_before<T>(last, k), splat(T{1}), P{});
    u[last] = select(lanes_before<T>(last, k - 1), a[last] * splat(h.to_vector), head);
    return h;
  }

  // Updates the first k rows, and multiplies them by `next`.
  LINWISE_INLINE void sweep(Index k) {
    const Index packs = ceil_div(k, kWidth), parts = parts_for(k);
    // The first part has the last rows, which the caller's thread needs next.
    const auto end_of = [=](Index part) {
      if (part == 0) return round_up(k, kRows);
      return Index(k * std::sqrt(1 - double(part) / parts)) / kWidth * kWidth;
    };
    // Every other sweep runs backwards, and so starts with the rows that are still in cache.
    const bool is_backwards = k % 2;
    const auto sweep_part = [=, this](Index part) __attribute__((noinline)) {
      if (parts > 1 && threads_ > 1) {
        for (const P* vector : {v(), w(), next()}) fetch(vector, packs);
      }
      std::fill_n(products(part), packs, P{});
      const Index first = part + 1 == parts ? 0 : end_of(part + 1), end = end_of(part);
      for (Index i = first; i < end; i += kRows)
        update(is_backwards ? first + end - kRows - i : i, products(part));
    };
    for_each_part(parts, threads_, sweep_part, is_backwards);
    if (parts > 1 && threads_ > 1) {
      for (Index part = -1; part < parts; ++part) fetch(products(part), packs);
    }
    for (Index part = 1; part < parts; ++part) {
      for (Index p = 0; p < end_of(part) / kWidth; ++p)
        products(0)[p] = products(0)[p] + products(part)[p];
    }
  }

  LINWISE_INLINE void update(std::size_t top, P* __restrict sums) {
    const Index last = top / kWidth, width = last + 1;
    const P* const __restrict vs = v(), * const __restrict ws = w(), * const __restrict us = next();
    P* const __restrict a = row(top);
    P of_v[kRows], of_w[kRows], own[kRows], totals[kRows] = {};
    LINWISE_UNROLL for (Index i = 0; i < kRows; ++i) {
      of_v[i] = conjugate(spread(ws[last], top % kWidth + i));
      of_w[i] = conjugate(spread(vs[last], top % kWidth + i));
      own[i] = spread(us[last], top % kWidth + i);
    }
    const Reals<T> beyond = lane_numbers<Real<T>>() - Real<T>(top % kWidth);
    const auto update_pack = [&](Index p, bool is_ragged) __attribute__((always_inline)) {
      // The compiler would load these again after each store.
      const P one = vs[p], other = ws[p], u = us[p];
      P total = sums[p];
      LINWISE_UNROLL for (Index i = 0; i < kRows; ++i) {
        P entries = minus_product(minus_product(a[i * width + p], one, of_v[i]), other, of_w[i]);
        if (is_ragged) entries = select(beyond < Real<T>(i), entries, P{});
        a[i * width + p] = entries;
        total = plus_product(total, entries, own[i]);
        totals[i] = plus_inner(totals[i], entries, u);
      }
      sums[p] = total;
    };
    for (Index p = 0; p < last; ++p) update_pack(p, false);
    update_pack(last, true);
    store_lanes<kRows>(dots()[last], top % kWidth, sums_in_turn<kRows>(totals));
  }

  // Makes v and w for the reflection in `next`.
  LINWISE_INLINE void advance(Index k, T tau) {
    const Index packs = ceil_div(k, kWidth);
    P* const __restrict vs = v(), * const __restrict ws = w();
    P overlap{};
    for (Index p = 0; p < packs; ++p) {
      vs[p] = next()[p];
      const P product = dots()[p] + vs[p] * diagonal_[p] + products(0)[p];
      ws[p] = select(lanes_before<T>(p, k), splat(tau) * product, P{});
      overlap = plus_inner(overlap, ws[p], vs[p]);
    }
    const P correction = splat(T(times(tau, sum(overlap)) * Real<T>{0.5}));
    for (Index p = 0; p < packs; ++p) {
      ws[p] = minus_product(ws[p], correction, vs[p]);
      diagonal_[p] -= 2 * real_part(plus_inner(P{}, ws[p], vs[p]));
    }
  }

  const Index n_, width_;
  const int threads_;
  const Scratch<P> memory_;
  const Scratch<Reals<T>> diagonal_;
  P* const vectors_ = row(round_up(n_, kRows));
};

}  // namespace

template <class T>
void tridiagonalise(Matrix<T> lower, bool is_turned, Real<T> level, double* d, double* e,
                    const Packed<T>& q, int threads) {
  Reduction<T> reduction(lower.rows, threads);
  reduction.load(lower, is_turned, level);
  reduction.run(d, e, q);
}

#define INSTANTIATE(T) \
  template void tridiagonalise(Matrix<T>, bool, Real<T>, double*, double*, const Packed<T>&, int);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
