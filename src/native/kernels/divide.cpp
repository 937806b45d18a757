// Cuppen's method: tearing the matrix in two leaves a correction of rank one, so the halves'
// eigenvectors merge by a secular equation and a product (Gu and Eisenstat, A divide-and-conquer
// algorithm for the symmetric tridiagonal eigenproblem, 1995). The smallest pieces take a lane
// each.
//
// The result is exact for a matrix within a small multiple of n epsilon |T|, where T is each of the
// blocks that the matrix splits into by itself.
#include "kernels/divide.hpp"

#include <numeric>

#include "kernels/copy.hpp"
#include "kernels/multiply.hpp"
#include "kernels/ql.hpp"
#include "kernels/secular.hpp"
#include "support/parallel.hpp"

namespace linwise {
namespace {

// The most rows of a leaf, for each `Grading`. Below the first a merge costs more than it saves.
// Merges blur the small values of a steadily graded matrix, which does without them while it can
// afford to. Any other graded matrix is torn where LAPACK would tear it.
constexpr Index kLeafRows[] = {12, 48, 25};
// Vectors are made this many at a time, and used while they are in cache.
constexpr Index kPanelCols = 64;

// Where a column of the two halves' vectors is not zero.
enum Reach : unsigned char { kTop, kBoth, kBottom };

template <class R>
class Merge {
 public:
  Merge(double* d, Matrix<R> q, Index half, double coupling)
      : n_(q.rows),
        half_(half),
        d_(d),
        q_(q),
        rho_(2 * std::abs(coupling)),
        numbers_(3 * n_),
        indices_(4 * n_),
        reaches_(n_) {
    for (Index j = 0; j < n_; ++j) {
      reaches_[j] = j < half ? kTop : kBottom;
      z_[j] = j < half ? q(half - 1, j) * std::sqrt(0.5)
                       : q(half, j) * std::copysign(std::sqrt(0.5), coupling);
      size_ = std::max(size_, std::abs(d[j]));
    }
  }

  bool run(int threads) {
    deflate();
    if (kept_ == 1) d_[columns_[0]] += rho_ * squared(z_[columns_[0]]);
    if (kept_ <= 1) return true;
    const double level = leveller(splat(size_))[0];
    for (Index i = 0; i < kept_; ++i)
      poles_[i] = d_[columns_[i]] * level, weights_[i] = z_[columns_[i]];
    Secular secular(kept_, poles_, weights_, rho_ * level);
    if (!secular.solve(kEpsilon<R>, threads)) return false;
    combine(secular, threads);
    for (Index j = 0; j < kept_; ++j) d_[j] = secular.value(j) / level;
    return true;
  }

 private:
  // Sets aside each column that is already a vector of the whole, if need be after a rotation with
  // one whose value is close. The others are left at the start of `columns_`, by value.
  void deflate() {
    const double tolerance = kEpsilon<R> * size_;
    std::iota(columns_, columns_ + n_, 0);
    // Each half is nearly in order, and a merge sort makes use of that.
    std::stable_sort(columns_, columns_ + n_, [&](Index p, Index q) { return d_[p] < d_[q]; });
    for (const Index j : std::span(columns_, n_)) {
      if (rho_ * std::abs(z_[j]) <= tolerance) continue;
      if (kept_ > 0) {
        const Index p = columns_[kept_ - 1];
        const double gap = d_[j] - d_[p], square = squared(z_[p]) + squared(z_[j]);
        if (gap * std::abs(z_[p] * z_[j]) <= tolerance * square)
          rotate(p, j, std::sqrt(square)), --kept_;
      }
      columns_[kept_++] = j;
    }
  }

  // Moves all of z[p] into z[j].
  void rotate(Index p, Index j, double length) {
    const double cosine = z_[j] / length, sine = z_[p] / length;
    const double moved = (d_[j] - d_[p]) * sine * sine;
    d_[p] += moved, d_[j] -= moved, z_[j] = length;
    if (reaches_[p] != reaches_[j]) reaches_[j] = kBoth;
    for (Index i = 0; i < n_; ++i) {
      const double x = q_(i, p), y = q_(i, j);
      q_(i, p) = R(cosine * x - sine * y), q_(i, j) = R(sine * x + cosine * y);
    }
  }

  // The new vectors take the first columns. Those that were set aside there move to the vacant
  // ones.
  void combine(const Secular& secular, int limit) {
    Index ends[3], *const order = columns_ + n_, *const sources = order + n_,
                          *const moves = sources + n_;
    Index placed = 0, moved = 0;
    for (const Reach reach : {kTop, kBoth, kBottom}) {
      for (Index i = 0; i < kept_; ++i) {
        if (reaches_[columns_[i]] == reach) order[placed] = i, sources[placed++] = columns_[i];
      }
      ends[reach] = placed;
    }
    std::fill_n(z_, n_, 0);
    for (Index i = 0; i < kept_; ++i) z_[columns_[i]] = 1;
    for (Index from = 0, to = kept_; from < kept_; ++from) {
      if (z_[from] != 0) continue;
      while (z_[to] == 0) ++to;
      d_[to] = d_[from], moves[moved++] = from, moves[moved++] = to++;
    }

    const Index firsts[] = {0, ends[kTop]};
    const ScratchMatrix<R> top(ends[kBoth], half_), bottom(kept_ - ends[kTop], n_ - half_);
    const Matrix<R> old[] = {top.view.t(), bottom.view.t()};
    const int threads = threads_for(0.5 * n_ * kept_ * kept_, kMultiplyAddsPerThread, limit);
    parallel_ranges(
        n_, 1, threads,
        [&](Index first, Index count) {
          for (Index i = first; i < first + count; ++i) {
            const bool side = i >= half_;
            R *const row = q_.at(i, 0), *const copied = old[side].at(i - side * half_, 0);
            const Index* const from = sources + firsts[side];
            for (Index j = 0; j < old[side].cols; ++j)
              copied[j] = unless_negligible<R>(row[from[j]]);
            for (Index m = 0; m < moved; m += 2) row[moves[m + 1]] = row[moves[m]];
          }
        },
        1);
    parallel_ranges(
        kept_, 2 * kLanes<R>, threads,
        [&](Index first, Index count) {
          const Scratch<R> memory(kept_ * kPanelCols);
          for (Index j = first; j < first + count; j += kPanelCols) {
            const Index cols = std::min(kPanelCols, first + count - j);
            const Matrix<R> vectors{memory.data(), kept_, cols, round_up(cols, kLanes<R>), 1};
            secular.write_vectors(j, order, vectors);
            for (const int side : {0, 1}) {
              const Matrix<R> target = q_.block(side * half_, j, old[side].rows, cols);
              old[side].cols == 0
                  ? fill_with_zeros(target)
                  : void(gemm<R>({target, old[side],
                                  vectors.row_range(firsts[side], old[side].cols), Update::kAssign},
                                 Tuning{}.for_piece_of(std::min(kept_, kPanelCols))));
            }
          }
        },
        2);
  }

  const Index n_, half_;
  double* const d_;
  const Matrix<R> q_;
  const double rho_;
  const Scratch<double> numbers_;
  const Scratch<Index> indices_;
  const Scratch<Reach> reaches_;
  double *const z_ = numbers_.data(), *const poles_ = z_ + n_, *const weights_ = poles_ + n_;
  Index* const columns_ = indices_.data();
  double size_ = rho_;
  Index kept_ = 0;
};

// A block's rows, in a number of pieces that is a power of two.
struct Pieces {
  Index rows, count;

  Index start(Index piece) const { return rows * piece / count; }
  Index size(Index piece) const { return start(piece + 1) - start(piece); }
};

// As many pieces from `first` as there are lanes. Shorter ones are padded with zeros.
template <class R>
bool solve_leaves(Pieces pieces, Index first, double* d, const double* e, Matrix<R> q) {
  using V = Vec<double>;
  const Index n = ceil_div(pieces.rows, pieces.count),
              lanes = std::min(kLanes<double>, pieces.count - first);
  const Scratch<V> memory((n + 2) * n);
  V *const values = memory.data(), *const beside = values + n, *const vectors = beside + n;
  bool is_reversed[kLanes<double>];
  const auto place = [&](Index lane, Index i, Index size) {
    return is_reversed[lane] ? size - 1 - i : i;
  };
  std::fill_n(values, 2 * n, V{});
  for (Index lane = 0; lane < lanes; ++lane) {
    const Index top = pieces.start(first + lane), size = pieces.size(first + lane);
    // QL wants the large end last.
    is_reversed[lane] = std::abs(d[top]) > std::abs(d[top + size - 1]);
    for (Index i = 0; i < size; ++i) values[place(lane, i, size)][lane] = d[top + i];
    for (Index i = 0; i + 1 < size; ++i) beside[place(lane, i, size - 1)][lane] = e[top + i];
  }
  if (!all(diagonalise_by_ql<double>(n, values, beside, vectors))) return false;
  for (Index lane = 0; lane < lanes; ++lane) {
    const Index top = pieces.start(first + lane), size = pieces.size(first + lane);
    for (Index j = 0; j < size; ++j) {
      d[top + j] = values[j][lane];
      for (Index i = 0; i < size; ++i)
        q(top + i, top + j) = R(vectors[j * n + place(lane, i, size)][lane]);
    }
  }
  return true;
}

template <class R>
bool solve_block(double* d, const double* e, Matrix<R> q, Grading grading, int limit) {
  const Index n = q.rows;
  const int threads = threads_for(static_cast<double>(n * n), kElementsPerThread / 6, limit);
  Pieces pieces{n, 1};
  while (ceil_div(n, pieces.count) > kLeafRows[int(grading)]) pieces.count *= 2;
  for (Index piece = 1; piece < pieces.count; ++piece) {
    const Index tear = pieces.start(piece);
    d[tear - 1] -= std::abs(e[tear - 1]), d[tear] -= std::abs(e[tear - 1]);
  }
  const auto for_all = [](Index total, Index step, int sharing, auto test) {
    return all_ranges(total, step, sharing, [&](Index first, Index count) {
      bool holds = true;
      for (Index i = first; i < first + count; i += step) holds &= test(i);
      return holds;
    });
  };
  bool is_solved = for_all(pieces.count, kLanes<double>, threads,
                           [&](Index first) { return solve_leaves(pieces, first, d, e, q); });
  for (; is_solved && pieces.count > 1; pieces.count /= 2) {
    const int sharing = pieces.count >= 2 * threads ? threads : 1;
    is_solved = for_all(pieces.count, 2, sharing, [&](Index piece) {
      const Index top = pieces.start(piece), half = pieces.size(piece),
                  size = half + pieces.size(piece + 1);
      return Merge<R>(d + top, q.block(top, top, size, size), half, e[top + half - 1])
          .run(threads / sharing);
    });
  }
  return is_solved;
}

}  // namespace

template <class R>
bool divide_and_conquer(double* d, const double* e, Matrix<R> z, Grading grading, int threads) {
  const Index n = z.rows;
  parallel_ranges(
      n, 1, threads_to_visit(z, threads),
      [&](Index first, Index count) { fill_with_zeros(z.row_range(first, count)); }, 1);
  const auto couples = [&](Index i) {
    return std::abs(e[i]) >
           kEpsilon<R> / 2 * std::sqrt(std::abs(d[i] * d[i + 1])) + 1 / kCeiling<R>;
  };
  for (Index top = 0, size; top < n; top += size) {
    for (size = 1; top + size < n && couples(top + size - 1);) ++size;
    if (!solve_block(d + top, e + top, z.block(top, top, size, size), grading, threads))
      return false;
  }
  return true;
}

#define INSTANTIATE(R) \
  template bool divide_and_conquer(double*, const double*, Matrix<R>, Grading, int);
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
