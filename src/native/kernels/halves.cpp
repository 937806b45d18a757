#include "kernels/halves.hpp"

#include "kernels/copy.hpp"
#include "kernels/multiply.hpp"
#include "support/exponents.hpp"

namespace linwise {
namespace {

// Vectors are made this many at a time, and used while they are in cache.
constexpr Index kPanelCols = 64;

}  // namespace

Kept::Kept(std::span<const Index> given, std::span<double> values)
    : columns(given), moves_(std::ssize(given)) {
  const Scratch<bool> is_kept(std::ssize(values));
  std::fill_n(is_kept.data(), values.size(), false);
  for (const Index j : columns) is_kept[j] = true;
  for (Index from = 0, to = std::ssize(columns); from < std::ssize(columns); ++from) {
    if (is_kept[from]) continue;
    while (!is_kept[to]) ++to;
    values[to] = values[from];
    moves_[moved_++] = {from, to++};
  }
}

template <class R>
Halves<R>::Halves(Matrix<R> q, Index half) : q_(q), half_(half), reaches_(q.cols) {
  for (Index j = 0; j < q.cols; ++j) reaches_[j] = j < half ? kTop : kBottom;
}

template <class R>
void Halves<R>::rotate(Index p, Index j, double cosine, double sine) {
  if (reaches_[p] != reaches_[j]) reaches_[p] = reaches_[j] = kBoth;
  for (Index i = 0; i < q_.rows; ++i) {
    const double x = q_(i, p), y = q_(i, j);
    q_(i, p) = R(cosine * x - sine * y), q_(i, j) = R(sine * x + cosine * y);
  }
}

template <class R>
void Halves<R>::combine(const Kept& kept, const Secular& secular, Secular::Side side, int limit) {
  const Index n = q_.rows, count = std::ssize(kept.columns);
  const Scratch<Index> indices(2 * count);
  Index ends[3], placed = 0, *const order = indices.data(), *const sources = order + count;
  for (const Reach reach : {kTop, kBoth, kBottom}) {
    for (Index i = 0; i < count; ++i) {
      if (reaches_[kept.columns[i]] == reach)
        order[placed] = i, sources[placed++] = kept.columns[i];
    }
    ends[reach] = placed;
  }

  const Index firsts[] = {0, ends[kTop]};
  const ScratchMatrix<R> top(ends[kBoth], half_), bottom(count - ends[kTop], n - half_);
  const Matrix<R> old[] = {top.view.t(), bottom.view.t()};
  const int threads = threads_for(0.5 * n * count * count, kMultiplyAddsPerThread, limit);
  parallel_ranges(
      n, 1, threads,
      [&](Index first, Index rows) {
        for (Index i = first; i < first + rows; ++i) {
          const bool part = i >= half_;
          R *const row = q_.at(i, 0), *const copied = old[part].at(i - part * half_, 0);
          const Index* const from = sources + firsts[part];
          for (Index j = 0; j < old[part].cols; ++j) copied[j] = unless_negligible<R>(row[from[j]]);
          for (const Kept::Move move : kept.moves()) row[move.to] = row[move.from];
        }
      },
      1);
  parallel_ranges(
      count, 2 * kLanes<R>, threads,
      [&](Index first, Index width) {
        const Scratch<R> memory(count * kPanelCols);
        for (Index j = first; j < first + width; j += kPanelCols) {
          const Index cols = std::min(kPanelCols, first + width - j);
          const Matrix<R> vectors{memory.data(), count, cols, round_up(cols, kLanes<R>), 1};
          secular.write_vectors(side, j, order, vectors);
          for (const int part : {0, 1}) {
            const Matrix<R> target = q_.block(part * half_, j, old[part].rows, cols);
            old[part].cols == 0
                ? fill_with_zeros(target)
                : void(gemm<R>({target, old[part], vectors.row_range(firsts[part], old[part].cols),
                                Update::kAssign},
                               Tuning{}.for_piece_of(std::min(count, kPanelCols))));
          }
        }
      },
      2);
}

#define INSTANTIATE(R) template class Halves<R>;
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
