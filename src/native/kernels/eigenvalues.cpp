// Householder's reduction to tridiagonal form from the last row up, then the QL iteration without
// square roots of Pal, Walker and Kahan (Parlett, The Symmetric Eigenvalue Problem, sections 7.4
// and 8.15). Each value is right to a small multiple of n epsilon |A|. Both steps keep the small
// values of a matrix that is graded upwards, so a graded one is put in that order first.
//
// One pass over the triangle applies a reflection and multiplies by the next.
#include "kernels/eigenvalues.hpp"

#include <numeric>

#include "kernels/interleave.hpp"
#include "kernels/panel.hpp"
#include "support/parallel.hpp"

namespace linwise {
namespace {

// Rows whose sizes differ by less would gain at most a digit from being sorted.
constexpr double kLeastGrading = 8;
// A value takes about two iterations. This only bounds the loop.
constexpr Index kMostIterationsEach = 30;

// Row i holds the entries before the diagonal. They are column i of the conjugate matrix, which has
// the same eigenvalues.
template <class T>
class Reduction {
 public:
  Reduction(Index n, int threads)
      : n_(n),
        width_(ceil_div(n, kWidth)),
        threads_(threads),
        memory_(start_of(n) + (3 + threads) * width_),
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

  // Leaves the diagonal in d, and the squares of the entries beside it in e.
  void run(double* d, double* e) {
    std::fill_n(v(), 3 * width_, P{});
    for (Index k = n_ - 1; k > 0; --k) {
      update<1, false>(k, nullptr);
      const Index packs = ceil_div(k, kWidth);
      Reals<T> tail{};
      for (Index p = 0; p < packs; ++p) tail += lanes_before<T>(p, k - 1) ? squared(row(k)[p]) : 0;
      const Reflector<T> h = reflector_or_none(entry(row(k), k - 1), sum(tail));
      e[k - 1] = double{h.beta} * h.beta;
      for (Index p = 0; p < packs; ++p) {
        const P head = select(lanes_before<T>(p, k), splat(T{1}), P{});
        next()[p] = select(lanes_before<T>(p, k - 1), row(k)[p] * splat(h.to_vector), head);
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
  // The part of the matrix times `next` that comes from above the diagonal, by one thread.
  P* products(Index thread) const { return v() + (3 + thread) * width_; }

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
    const double work = static_cast<double>(k * k) * (kIsComplex<T> ? 2 : 0.5);
    const int threads = threads_for(work, kElementsPerThread, threads_);
    const auto first_row = [&](Index thread) {
      return thread == threads ? k : Index(k * std::sqrt(double(thread) / threads)) / kRows * kRows;
    };
    parallel_for(threads, threads, [&](Index thread) {
      std::fill_n(products(thread), packs, P{});
      Index i = first_row(thread);
      const Index end = first_row(thread + 1);
      for (; i + kRows <= end; i += kRows) update<kRows, true>(i, products(thread));
      for (; i < end; ++i) update<1, true>(i, products(thread));
    });
    for (Index thread = 1; thread < threads; ++thread) {
      for (Index p = 0; p < packs; ++p) products(0)[p] = products(0)[p] + products(thread)[p];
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

// e holds squares, and so do `cosine` and `sine`. An entry is negligible only beside its neighbours
// on the diagonal, or under the floor.
bool iterate(Index n, double* d, double* e, double epsilon, double floor) {
  Index budget = kMostIterationsEach * n;
  for (Index top = 0; top + 1 < n;) {
    Index last = top;
    while (last + 1 < n &&
           e[last] > std::max(floor, epsilon * epsilon * std::abs(d[last] * d[last + 1]))) {
      ++last;
    }
    if (last == top) {
      ++top;
      continue;
    }
    if (--budget < 0) return false;
    if (last + 1 < n) e[last] = 0;
    const double gap = (d[top + 1] - d[top]) / 2;
    const double shift =
        d[top] - e[top] / (gap + std::copysign(std::sqrt(gap * gap + e[top]), gap));
    double gamma = d[last] - shift, p = gamma * gamma, cosine = 1, sine = 0;
    for (Index i = last - 1; i >= top; --i) {
      const double r = p + e[i], old = gamma, if_singular = cosine * e[i];
      if (i + 1 < last) e[i + 1] = sine * r;
      cosine = p / r;
      sine = e[i] / r;
      gamma = cosine * (d[i] - shift) - sine * old;
      d[i + 1] = old + (d[i] - gamma);
      // This division does not wait for the others.
      p = cosine > std::numeric_limits<double>::min() ? gamma * (gamma * (r / p)) : if_singular;
    }
    e[top] = sine * p;
    d[top] = shift + gamma;
  }
  return true;
}

}  // namespace

template <class T>
bool eigenvalues(Matrix<T> lower, Real<T>* values, int threads) {
  using R = Real<T>;
  const Index n = lower.rows;
  // Until the end, `values` holds the size of each row.
  R poisons = 0;
  for (Index i = 0; i < n; ++i) {
    R peak = std::abs(std::real(lower(i, i)));
    poisons += peak * 0;
#pragma omp simd reduction(max : peak) reduction(+ : poisons)
    for (Index j = 0; j < i; ++j) {
      const R size = magnitude(lower(i, j));
      peak = larger(size, peak);
      values[j] = larger(size, values[j]);
      poisons += size * 0;
    }
    values[i] = peak;
  }
  if (poisons != 0) return false;
  const Scratch<Index> order(n);
  std::iota(order.data(), order.data() + n, 0);
  const auto [least, most] = std::ranges::minmax(std::span(values, n));
  const R level = leveller(splat(most))[0];
  if (most / kLeastGrading > least) {
    std::ranges::sort(order.data(), order.data() + n, {},
                      [=](Index i) { return std::pair(values[i], i); });
    const auto is_lost = [=](R size) { return size > 0 && size * level < 1 / kCeiling<T>; };
    if (std::any_of(values, values + n, is_lost)) return false;
  }

  const Scratch<double> d(2 * n);
  Reduction<T> reduction(n, threads);
  reduction.load(lower, order.data(), level);
  reduction.run(d.data(), d.data() + n);
  const double floor = 1 / (kCeiling<T> * kCeiling<T>);
  if (!iterate(n, d.data(), d.data() + n, kEpsilon<T> / 2, floor)) return false;
  if (!std::all_of(d.data(), d.data() + n, is_finite<double>)) return false;
  std::sort(d.data(), d.data() + n);
  for (Index i = 0; i < n; ++i) values[i] = R(d[i] / kCeiling<T> / level);
  return is_finite(values[0]) && is_finite(values[n - 1]);
}

#define INSTANTIATE(T) template bool eigenvalues(Matrix<T>, Real<T>*, int);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
