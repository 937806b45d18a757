// Reduction to tridiagonal form, then divide and conquer, in the steps of LAPACK's syevd. Each
// value is right to a small multiple of n epsilon |A|.
//
// The values alone come from sturm.cpp, or else from the QL iteration without square roots of Pal,
// Walker and Kahan (Parlett, The Symmetric Eigenvalue Problem, section 8.15). Both, and the
// reduction, keep the small values of a matrix that is graded upwards, so a graded one is put in
// that order first, unless that would spoil its structure.
#include "kernels/eigh.hpp"

#include <numeric>

#include "kernels/copy.hpp"
#include "kernels/reflections.hpp"
#include "kernels/sturm.hpp"
#include "kernels/ties.hpp"
#include "kernels/tridiagonal.hpp"
#include "kernels/tridiagonal_vectors.hpp"
#include "support/parallel.hpp"

namespace linwise {
namespace {

// Rows whose sizes differ by less would gain at most a digit from being sorted.
constexpr double kLeastGrading = 8;
// A value takes about two iterations. This only bounds the loop.
constexpr Index kMostIterationsEach = 30;

// e holds squares, and so do `cosine` and `sine`. An entry is negligible only beside its neighbours
// on the diagonal, or under the floor.
bool iterate(Index n, double* d, double* e, double epsilon, double floor, int threads) {
  Index budget = kMostIterationsEach * n;
  for (Index top = 0, seen = 0; top + 1 < n;) {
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
    const bool is_new = top >= std::exchange(seen, std::max(seen, last + 1));
    if (is_new &&
        find_eigenvalues_in_lanes(last + 1 - top, d + top, e + top, 2 * epsilon, threads)) {
      top = last + 1;
      continue;
    }
    // QL wants the large end last. A block is turned once, before it splits further.
    if (is_new && std::abs(d[top]) > std::abs(d[last])) {
      std::reverse(d + top, d + last + 1);
      std::reverse(e + top, e + last);
    }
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

// A reflection gathers a row into the entry beside the diagonal. If that one is next to nothing, as
// when sorting has pulled blocks or a band apart, it swaps large rows with small ones by
// arithmetic.
template <class T>
bool mixes_scales(Matrix<T> lower, const Index* order, const Real<T>* sizes) {
  constexpr Real<T> kNextToNothing = 1e-3;
  const auto size_at = [&](Index i, Index j) {
    const auto [column, row] = std::minmax(order[i], order[j]);
    return magnitude(lower(row, column));
  };
  for (Index i = 2; i < lower.rows; ++i) {
    Index peak = i - 1;
    const Real<T> head = size_at(i, peak);
    Real<T> most = head;
    for (Index j = 0; j + 1 < i; ++j) {
      if (const Real<T> size = size_at(i, j); size > most) most = size, peak = j;
    }
    if (head < kNextToNothing * most &&
        (head == 0 || sizes[order[peak]] < sizes[order[i - 1]] / kLeastGrading))
      return true;
  }
  return false;
}

// Leaves `sorted` empty where sorting would do harm.
template <class T>
void sort_by_size(Matrix<T> lower, const Real<T>* sizes, std::optional<ScratchMatrix<T>>& sorted) {
  const Index n = lower.rows;
  sorted.emplace(n, n);
  {
    const Scratch<Index> order(n);
    std::iota(order.data(), order.data() + n, 0);
    std::ranges::sort(order.data(), order.data() + n, {},
                      [=](Index i) { return std::pair(sizes[i], i); });
    if (!mixes_scales(lower, order.data(), sizes)) {
      for (Index i = 0; i < n; ++i) {
        for (Index j = 0; j <= i; ++j) {
          const Index p = order[i], q = order[j];
          sorted->view(j, i) = q <= p ? lower(p, q) : conjugate(lower(q, p));
        }
      }
      return;
    }
  }
  sorted.reset();
}

// The largest `magnitude` in each row of the whole matrix. False if one is not finite.
template <class T>
bool measure_rows(Matrix<T> lower, Real<T>* sizes) {
  // As integers, the bits of sizes are in their order, with NaN above them all.
  using Size = std::make_signed_t<Element<Bits<Reals<T>>>>;
  const Index n = lower.rows;
  const bool by_columns = lower.prefers_columns();
  const Matrix<T> lines = by_columns ? lower.t() : lower;
  const Scratch<Size> memory(n);
  Size* const __restrict peaks = memory.data();
  for (Index i = 0; i < n; ++i) peaks[i] = std::bit_cast<Size>(std::abs(std::real(lower(i, i))));
  for (Index i = 0; i < n; ++i) {
    Size peak = peaks[i];
    for (Index j = by_columns ? i + 1 : 0, end = by_columns ? n : i; j < end; ++j) {
      const Size size = std::bit_cast<Size>(std::abs(magnitude(lines(i, j))));
      peak = std::max(size, peak), peaks[j] = std::max(size, peaks[j]);
    }
    peaks[i] = peak;
  }
  std::memcpy(sizes, peaks, n * sizeof(Size));
  return std::all_of(sizes, sizes + n, [](Real<T> size) { return std::isfinite(size); });
}

template <class T>
bool find_values(Index n, double* d, double* e, int threads) {
  for (Index i = 0; i + 1 < n; ++i) e[i] *= e[i];
  if (!iterate(n, d, e, kEpsilon<T> / 2, 1 / (kCeiling<T> * kCeiling<T>), threads)) return false;
  if (!std::all_of(d, d + n, is_finite<double>)) return false;
  std::sort(d, d + n);
  return true;
}

// Smaller leaves are quicker, unless signs or a graded matrix's small values depend on the tears.
Index leaf_rows(Signs signs, Index n, bool is_graded) {
  if (signs == Signs::kIterate) return n;
  return signs == Signs::kDivide || signs == Signs::kEarlier || is_graded ? kLargestLeaf : 12;
}

// The reduction of a lower triangle starts at the top, and that of an upper one at the bottom. `q`
// lies in the vectors' memory.
template <class T>
bool find_vectors(double* d, double* e, const Packed<T>& q, const Eigh<T>& to, bool lower,
                  bool is_exact, Index leaf_rows, int limit) {
  using R = Real<T>;
  constexpr Index kRowsAtOnce = 16;  // Few enough to stay in cache while they are transposed.
  const Matrix<T> vectors = to.vectors;
  const Index n = vectors.rows;
  const auto reverse = [=] { std::reverse(d, d + n), std::reverse(e, e + n - 1); };
  reverse();
  const double noise = minds_ties(to.signs, n) ? noise_of<R>(n, d, e) : 0;
  if (noise > 0 && TiedReflections<double, R>(is_exact).in_tridiagonal(n, q.taus, e, noise))
    return false;
  if (!lower) reverse();
  const ScratchMatrix<R> memory(n, n);
  const Scratch<Index> order(n);
  if (!find_tridiagonal_vectors(d, e, memory.view.t(), order.data(), {leaf_rows, noise, to.signs},
                                limit))
    return false;

  const Matrix<R> z = lower ? memory.view.t() : memory.view.t().upside_down();
  const Reflections<T> reflections(q.vectors, q.taus, limit);
  const int threads = threads_to_visit(vectors, limit);
  parallel_ranges(n, kRowsAtOnce, threads, [&](Index first, Index count) {
    const Scratch<T> ordered(kRowsAtOnce * n);
    for (Index top = first; top < first + count; top += kRowsAtOnce) {
      const Matrix<T> target = vectors.row_range(top, kRowsAtOnce);
      for (Index i = 0; i < target.rows; ++i) {
        const R* const row = z.at(top + i, 0);
        for (Index j = 0; j < n; ++j) ordered[i * n + j] = unless_negligible<R>(row[order[j]]);
      }
      copy(Matrix<T>::by_rows(ordered.data(), target.rows, n), target);
    }
  });
  if (n > 1) reflections.expand(vectors.row_range(1, n), vectors.row_range(1, n));
  if (lower) return true;
  if (vectors.has_contiguous_columns()) {
    for (Index j = 0; j < n; ++j) std::reverse(vectors.at(0, j), vectors.at(n, j));
  } else {
    for (Index i = 0; i < n / 2; ++i)
      std::swap_ranges(vectors.at(i, 0), vectors.at(i, n), vectors.at(n - 1 - i, 0));
  }
  conjugate_in_place(vectors);
  return true;
}

}  // namespace

template <class T>
bool eigh(Triangle<T> a, const Eigh<T>& result, int threads, Matrix<T> source) {
  using R = Real<T>;
  R* const values = result.values;
  const Matrix<T> vectors = result.vectors;
  // The transpose of an upper triangle is the lower one of the conjugate matrix.
  const Matrix<T> lower = a.lower ? a.matrix : a.matrix.t();
  const Index n = lower.rows;
  // Until the end, `values` holds the size of each row.
  if (!measure_rows(lower, values)) return false;
  const auto [least, most] = std::ranges::minmax(std::span(values, n));
  const R level = leveller(splat(most))[0];
  const auto is_lost = [=](R size) { return size > 0 && size * level < 1 / kCeiling<T>; };
  if (std::any_of(values, values + n, is_lost)) return false;
  const bool is_graded = most / kLeastGrading > least;
  std::optional<ScratchMatrix<T>> sorted;
  if (is_graded && !vectors.data) sort_by_size(lower, values, sorted);

  const Scratch<double> entries(2 * n);
  double *const d = entries.data(), *const e = d + n;
  const Scratch<T> taus(n);
  const Matrix<T> room = vectors.has_contiguous_columns() ? vectors : vectors.t();
  const Packed<T> q{vectors.data ? room.block(0, 0, n - 1, n - 1) : room,
                    vectors.data ? taus.data() : nullptr};
  // LAPACK starts a lower triangle at the top.
  const bool is_turned = a.lower && !sorted && (vectors.data || is_graded);
  tridiagonalise(sorted ? sorted->view.t() : lower, is_turned, level, d, e, q, threads);
  if (result.signs != Signs::kRule && n > 2 &&
      may_pivot_on_negative_zero<T>(source.data ? source : lower,
                                    {&taus[source.data ? 0 : 1], &taus[n - 1]}))
    return false;
  if (!(vectors.data ? find_vectors(d, e, q, result, a.lower, !source.data,
                                    leaf_rows(result.signs, n, is_graded), threads)
                     : find_values<T>(n, d, e, threads)))
    return false;
  for (Index i = 0; i < n; ++i) values[i] = R(d[i] / kCeiling<T> / level);
  return is_finite(values[0]) && is_finite(values[n - 1]);
}

#define INSTANTIATE(T) template bool eigh(Triangle<T>, const Eigh<T>&, int, Matrix<T>);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
