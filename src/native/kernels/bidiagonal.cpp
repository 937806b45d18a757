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
        threads_(threads),
        memory_((rows + 2 + parts_for(rows, cols)) * width_),
        column_(rows) {}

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
    std::fill_n(left(), (2 + parts_for(rows_, cols_)) * width_, P{});
    std::fill_n(column_.data(), rows_, T{});
    sweep(0, T{}, T{});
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

  P* row(Index i) const { return &memory_[i * width_]; }
  // The next sweep subtracts v_i times `left` and z_i times `right` from row i.
  P* left() const { return row(rows_); }
  P* right() const { return row(rows_ + 1); }
  // Of the next column with each of the others, in one part of the rows.
  P* products(Index part) const { return row(rows_ + 2 + part); }
  static Index parts_for(Index rows, Index cols) {
    return partial_sums_for(static_cast<double>(rows * cols) * (kIsComplex<T> ? 4 : 1));
  }

  // Turns the column into v, and updates row k.
  Real<T> reflect_from_left(Index k, const Packed<T>& q) {
    double tail = 0;
#pragma omp simd reduction(+ : tail)
    for (Index i = k + 1; i < rows_; ++i) tail += squared(column_[i]);
    const Reflector<T> h = reflector_or_none(column_[k], Real<T>(tail));
    for (Index i = k + 1; i < rows_; ++i) column_[i] = times(column_[i], h.to_vector);
    for (Index p = (k + 1) / kWidth; p < width_; ++p) {
      const P product = plus_inner(row(k)[p], splat(h.to_vector), products(0)[p]);
      left()[p] = select(~lanes_before<T>(p, k + 1), splat(conjugate(h.tau)) * product, P{});
      row(k)[p] = row(k)[p] - left()[p];
    }
    if (q.taus) {
      q.taus[k] = h.tau;
      for (Index i = k + 1; i < rows_; ++i) q.vectors(i, k) = column_[i];
    }
    return h.beta;
  }

  // Returns beta, tau, and the product of its vector with `left`.
  std::tuple<Real<T>, T, T> reflect_from_right(Index k, const Packed<T>& to) {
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

  // Updates the rows from k on, and leaves their column k in `column_`.
  void sweep(Index k, T tau, T overlap) {
    constexpr Index kRows = kIsComplex<T> || kRegisters < 32 ? 2 : 4;
    const Index first = k / kWidth, height = rows_ - k;
    const Index parts = parts_for(height, cols_ - k);
    for_each_part(parts, threads_, [&](Index part) {
      P* const sums = products(part);
      std::fill(sums + first, sums + width_, P{});
      const Index end = k + height * (part + 1) / parts;
      Index i = k + height * part / parts;
      for (; i + kRows <= end; i += kRows) update<kRows>(i, k, tau, overlap, sums);
      for (; i < end; ++i) update<1>(i, k, tau, overlap, sums);
    });
    for (Index part = 1; part < parts; ++part) {
      for (Index p = first; p < width_; ++p) products(0)[p] = products(0)[p] + products(part)[p];
    }
  }

  template <Index Rows>
  LINWISE_INLINE void update(Index top, Index k, T tau, T overlap, P* __restrict sums) {
    const Index first = k / kWidth, width = width_;
    const P* const __restrict w = left(), * const __restrict u = right();
    P* const __restrict a = row(top);
    P dots[Rows] = {}, v[Rows], z[Rows], x[Rows];
    for (Index p = first; p < width; ++p) {
      LINWISE_UNROLL for (Index i = 0; i < Rows; ++i) dots[i] =
          plus_inner(dots[i], u[p], a[i * width + p]);
    }
    LINWISE_UNROLL for (Index i = 0; i < Rows; ++i) {
      const T own = column_[top + i];
      const T weight = times(conjugate(tau), sum(dots[i]) - times(own, overlap));
      const T next = entry(a + i * width, k) - times(own, entry(w, k)) - weight;
      column_[top + i] = next;
      v[i] = splat(own);
      z[i] = splat(weight);
      x[i] = splat(top + i > k ? next : T{});
    }
    for (Index p = first; p < width; ++p) {
      P total = sums[p];
      LINWISE_UNROLL for (Index i = 0; i < Rows; ++i) {
        P& entries = a[i * width + p];
        entries = minus_product(minus_product(entries, v[i], w[p]), z[i], u[p]);
        total = plus_inner(total, x[i], entries);
      }
      sums[p] = total;
    }
  }

  const Index rows_, cols_, width_;
  const int threads_;
  const Scratch<P> memory_;
  const Scratch<T> column_;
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
