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
        memory_(start_of(n) + (3 + parts_for(n)) * width_),
        diagonal_(n),
        dots_(width_ * kWidth) {}

  void load(Matrix<T> lower, const Index* order, Real<T> level) {
    for (Index i = 0; i < n_; ++i) {
      const Index p = order[i];
      diagonal_[i] = std::real(lower(p, p)) * level * kCeiling<T>;
      for (Index j = 0; j < i; ++j) {
        const Index q = order[j];
        dots_[j] = (q < p ? lower(p, q) : conjugate(lower(q, p))) * level * kCeiling<T>;
      }
      pack_dots(i + 1, row(i), i);
    }
  }

  void run(double* d, double* e, const Packed<T>& q) {
    std::fill_n(v(), 3 * width_, P{});
    for (Index k = n_ - 1; k > 0; --k) {
      update<1, false>(k, nullptr);
      const Index packs = ceil_div(k, kWidth);
      Reals<T> tail{};
      for (Index p = 0; p < packs; ++p) tail += lanes_before<T>(p, k - 1) ? squared(row(k)[p]) : 0;
      const Reflector<T> h = reflector_or_none(entry(row(k), k - 1), sum(tail));
      e[k - 1] = h.beta;
      for (Index p = 0; p < packs; ++p) {
        const P head = select(lanes_before<T>(p, k), splat(T{1}), P{});
        next()[p] = select(lanes_before<T>(p, k - 1), row(k)[p] * splat(h.to_vector), head);
      }
      if (q.taus) {
        const Index j = n_ - 1 - k;
        q.taus[j] = conjugate(h.tau);
        T* const column = q.vectors.at(j, j);
        for (Index i = 0; i < k; ++i) column[k - 1 - i] = conjugate(entry(next(), i));
      }
      sweep(k);
      P overlap{};
      for (Index p = 0; p < packs; ++p) {
        v()[p] = next()[p];
        w()[p] = splat(h.tau) * (w()[p] + products(0)[p]);
        overlap = plus_inner(overlap, w()[p], v()[p]);
      }
      const P correction = splat(T(times(h.tau, sum(overlap)) * Real<T>{0.5}));
      for (Index p = 0; p < packs; ++p) w()[p] = minus_product(w()[p], correction, v()[p]);
    }
    update<1, false>(0, nullptr);
    std::copy_n(diagonal_.data(), n_, d);
  }

 private:
  using P = Pack<T>;
  static constexpr Index kWidth = kPackLanes<T>;

  // A row ends with the pack that its diagonal entry lies in.
  static Index start_of(Index i) {
    const Index before = i / kWidth;
    return (before + 1) * (before * kWidth / 2 + i % kWidth);
  }
  P* row(Index i) const { return &memory_[start_of(i)]; }
  // The matrix is still to lose v w^H + w v^H.
  P* v() const { return row(n_); }
  P* w() const { return v() + width_; }
  P* next() const { return v() + 2 * width_; }
  // The part of the matrix times `next` that comes from above the diagonal, in one part of the
  // rows.
  P* products(Index part) const { return v() + (3 + part) * width_; }
  static Index parts_for(Index k) {
    return partial_sums_for(static_cast<double>(k * k) * (kIsComplex<T> ? 2 : 0.5));
  }

  // Fills the packs that hold `length` entries, with zeros after the first `count`.
  void pack_dots(Index length, P* packs, Index count) const {
    const Index rows = ceil_div(length, kWidth);
    std::fill(&dots_[count], dots_.data() + rows * kWidth, T{});
    interleave(Matrix<T>::by_rows(dots_.data(), rows, kWidth), packs);
  }

  // Updates the first k rows. Their product with `next` is then `w` plus the first `products`.
  void sweep(Index k) {
    constexpr Index kRows = kIsComplex<T> || kRegisters < 32 || kWidth < 4 ? 2 : 4;
    const Index packs = ceil_div(k, kWidth);
    const Index parts = parts_for(k);
    const auto first_row = [&](Index part) {
      return part == parts ? k : Index(k * std::sqrt(double(part) / parts)) / kRows * kRows;
    };
    for_each_part(parts, threads_, [&](Index part) {
      std::fill_n(products(part), packs, P{});
      Index i = first_row(part);
      const Index end = first_row(part + 1);
      for (; i + kRows <= end; i += kRows) update<kRows, true>(i, products(part));
      for (; i < end; ++i) update<1, true>(i, products(part));
    });
    for (Index part = 1; part < parts; ++part) {
      for (Index p = 0; p < packs; ++p) products(0)[p] = products(0)[p] + products(part)[p];
    }
    pack_dots(k, w(), k);
  }

  // The rows' diagonal entries must lie in one pack.
  template <Index Rows, bool Multiplies>
  LINWISE_INLINE void update(Index top, P* __restrict sums) {
    const Index last = top / kWidth, width = last + 1;
    const P* const __restrict vs = v(), * const __restrict ws = w(), * const __restrict us = next();
    P* const __restrict a = row(top);
    P of_v[Rows], of_w[Rows], own[Rows], dots[Rows] = {};
    LINWISE_UNROLL for (Index i = 0; i < Rows; ++i) {
      of_v[i] = conjugate(spread(ws[last], top % kWidth + i));
      of_w[i] = conjugate(spread(vs[last], top % kWidth + i));
      own[i] = spread(us[last], top % kWidth + i);
    }
    const auto update_pack = [&](Index p, bool is_ragged) __attribute__((always_inline)) {
      P total = Multiplies ? sums[p] : P{};
      LINWISE_UNROLL for (Index i = 0; i < Rows; ++i) {
        P entries = minus_product(minus_product(a[i * width + p], vs[p], of_v[i]), ws[p], of_w[i]);
        if (is_ragged) entries = select(lanes_before<T>(p, top + i), entries, P{});
        a[i * width + p] = entries;
        total = plus_product(total, entries, own[i]);
        dots[i] = plus_inner(dots[i], entries, us[p]);
      }
      if (Multiplies) sums[p] = total;
    };
    for (Index p = 0; p < last; ++p) update_pack(p, false);
    update_pack(last, true);
    LINWISE_UNROLL for (Index i = 0; i < Rows; ++i) {
      Real<T>& diagonal = diagonal_[top + i];
      diagonal -= 2 * std::real(times(entry(vs, top + i), conjugate(entry(ws, top + i))));
      if (Multiplies) dots_[top + i] = sum(dots[i]) + diagonal * entry(us, top + i);
    }
  }

  const Index n_, width_;
  const int threads_;
  const Scratch<P> memory_;
  const Scratch<Real<T>> diagonal_;
  const Scratch<T> dots_;  // Of each row with `next`.
};

}  // namespace

template <class T>
void tridiagonalise(Matrix<T> lower, const Index* order, Real<T> level, double* d, double* e,
                    const Packed<T>& q, int threads) {
  Reduction<T> reduction(lower.rows, threads);
  reduction.load(lower, order, level);
  reduction.run(d, e, q);
}

#define INSTANTIATE(T)                                                             \
  template void tridiagonalise(Matrix<T>, const Index*, Real<T>, double*, double*, \
                               const Packed<T>&, int);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
