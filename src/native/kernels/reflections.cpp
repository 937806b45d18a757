// The columns are taken a strip of panels at a time. Each strip is loaded, reflected by all the
// panels before it while it stays in cache, and then factored. Threads take strips in turn, each
// following a little behind the one before.
//
// The result is the exact factorisation of a matrix whose every column differs from A's by a small
// multiple of epsilon times its norm (Higham, theorem 19.4). Scaling a column changes no
// reflection, so each is first brought near 1, and no product can overflow.
#include "kernels/reflections.hpp"

#include "kernels/copy.hpp"
#include "kernels/interleave.hpp"
#include "support/exponents.hpp"
#include "support/parallel.hpp"
#include "system.hpp"

namespace linwise {
namespace {

// Smaller work is as well off in scratch memory.
constexpr Index kLeastBorrowedBytes = 1 << 20;

// The first panel stays out, which leaves slack to align the others. Each then lies a little below
// its own columns of the room, where only those and the columns before them will overwrite it.
template <class T>
Index panels_in(Matrix<T> room) {
  if (room.rows * room.cols * Index{sizeof(T)} < kLeastBorrowedBytes) return 0;
  return std::max<Index>(room.cols / kPackLanes<T> - 1, 0);
}

template <class T>
int threads_to_reflect(Index rows, Index reflections, Index cols, int limit) {
  const double work = static_cast<double>(rows * cols) * reflections * (kIsComplex<T> ? 4 : 1);
  return threads_for(work, kMultiplyAddsPerThread, limit);
}

// The rows of up to a strip of panels.
template <class T>
struct Strip {
  Pack<T>* rows[kStripPanels<T>];
  Index count = 0;

  void add(Pack<T>* panel) { rows[count++] = panel; }
  std::span<Pack<T>* const> from(Index first) const { return {rows + first, rows + count}; }
};

// Of what is left of a panel's columns, each scaled by its factor to keep its square in range.
template <class T>
struct Norms {
  Reals<T> squares, when_computed, factors;

  void compute(const Panel<T>& panel, Index first) {
    Reals<T> peaks{};
    for (Index i = first; i < panel.height; ++i) peaks = larger(magnitude(panel.rows[i]), peaks);
    factors = leveller(peaks);
    squares = when_computed = panel.squared_norms(first, factors);
  }
};

// Columns from `left` of [corner, 0; 0, I].
template <class T>
void load_padded(Matrix<T> corner, Index left, Index height, Pack<T>* panel) {
  using R = Real<T>;
  const Index given = left < corner.cols ? corner.rows : 0;
  if (given) interleave(corner.col_range(left, kPackLanes<T>), panel);
  if (given && left + kPackLanes<T> > corner.cols) {
    const auto is_given = lane_numbers<R>() < R(corner.cols - left);
    for (Index i = 0; i < given; ++i) panel[i] = select(is_given, panel[i], Pack<T>{});
  }
  std::fill(panel + given, panel + height, Pack<T>{});
  for (Index i = std::max(left, corner.cols); i < std::min(left + kPackLanes<T>, height); ++i) {
    panel[i] = select(lane_numbers<R>() == R(i - left), splat(T{1}), panel[i]);
  }
}

}  // namespace

template <class T>
Reflections<T>::Reflections(Index rows, Index a_cols, Index b_cols, int threads, Matrix<T> room)
    : rows_(rows),
      rank_(std::min(rows, a_cols)),
      a_cols_(a_cols),
      cols_(a_cols + b_cols),
      panel_count_(ceil_div(cols_, kWidth)),
      stride_(rows_ | 1),  // So that a strip's rows spread over the cache's sets.
      borrowed_(panels_in(room.col_range(0, rank_))),
      threads_(threads),
      panels_(panel_count_),
      memory_((panel_count_ - borrowed_) * stride_) {
  const auto aligned = reinterpret_cast<std::uintptr_t>(room.data) / kVectorBytes * kVectorBytes;
  for (Index p = 0; p < panel_count_; ++p) {
    Panel<T>& panel = panels_[p];
    panel.rows = p >= 1 && p <= borrowed_ ? reinterpret_cast<Pack<T>*>(aligned) + p * rows_
                                          : &memory_[std::max<Index>(p - borrowed_, 0) * stride_];
    panel.height = rows_;
    panel.top = p * kWidth;
    panel.reflections = 0;
  }
}

template <class T>
Reflections<T>::Reflections(const QrProblem<T>& problem, Matrix<T> room)
    : Reflections(problem.a.rows, problem.a.cols, problem.b.cols, problem.threads, room) {
  factor(problem);
}

template <class T>
void Reflections<T>::factor(const QrProblem<T>& problem) {
  problem.order ? factor_with_pivoting(problem) : factor_in_strips(problem);
}

template <class T>
Reflections<T>::Reflections(Matrix<T> packed, const T* taus, int threads)
    : Reflections(packed.rows, packed.cols, 0, threads, {}) {
  parallel_ranges(
      panel_count_, 1, threads_to_visit(packed, threads), [&](Index first, Index count) {
        for (Panel<T>& panel : std::span(&panels_[first], count)) {
          const Matrix<T> columns = packed.col_range(panel.top, kWidth).row_range(panel.top, rows_);
          interleave(columns, panel.rows + panel.top);
          panel.adopt({taus + panel.top, taus + panel.top + columns.cols});
        }
      });
}

template <class T>
bool Reflections<T>::load(Panel<T>& panel, const QrProblem<T>& problem) const {
  using R = Real<T>;
  const Index of_a = a_cols_ - panel.top;
  interleave(of_a > 0 ? problem.a.col_range(panel.top, kWidth) : problem.b.col_range(-of_a, kWidth),
             panel.rows);
  for (Index lane = of_a; of_a > 0 && lane < std::min(kWidth, cols_ - panel.top); ++lane) {
    for (Index i = 0; i < rows_; ++i) set_lane(panel.rows[i], lane, problem.b(i, lane - of_a));
  }
  Bits<Reals<T>> bits{};
  for (Index i = 0; i < rows_; ++i) bits = larger(size_bits(panel.rows[i]), bits);
  const Reals<T> peaks = Reals<T>(bits);
  constexpr R kRange = power_of_two<R>(std::numeric_limits<R>::max_exponent / 8);
  panel.scales = splat(R{1});
  if (any((peaks > kRange) | ((peaks < 1 / kRange) & (peaks > 0)))) {
    const Reals<T> factors = leveller(peaks);
    for (Index i = 0; i < rows_; ++i) panel.rows[i] = panel.rows[i] * factors;
    panel.scales = reciprocal_binade(factors);
  }
  return all(poison(peaks) == 0);
}

// Gives R its columns' scales again, which may overflow.
template <class T>
bool Reflections<T>::finish(Panel<T>& panel) const {
  if (all(panel.scales == 1)) return true;
  Reals<T> poisons{};
  for (Index i = 0; i < std::min(rank_, panel.top + kWidth); ++i) {
    const auto is_in_r = lane_numbers<Real<T>>() >= Real<T>(i - panel.top);
    panel.rows[i] = select(is_in_r, panel.rows[i] * panel.scales, panel.rows[i]);
    poisons += poison(panel.rows[i]);
  }
  return all(poisons == 0);
}

template <class T>
void Reflections<T>::factor_in_strips(const QrProblem<T>& problem) {
  const Index reflecting = ceil_div(rank_, kWidth);
  std::atomic<Index> factored = 0;
  std::atomic<bool> is_finite = true;
  const auto factor_strip = [&](Index number) {
    const Index first = number * kStripPanels<T>;
    const Index last = std::min(first + kStripPanels<T>, panel_count_);
    Strip<T> strip;
    for (Index p = first; p < last; ++p) {
      if (!load(panels_[p], problem)) is_finite = false;
      strip.add(panels_[p].rows);
    }
    for (Index p = 0; p < std::min(first, reflecting); ++p) {
      wait_until([&] { return factored.load(std::memory_order_acquire) > p; });
      panels_[p].reduce(strip.from(0));
    }
    for (Index p = first; p < last; ++p) {
      if (p < reflecting) panels_[p].factor(std::min(kWidth, rank_ - p * kWidth));
      if (!finish(panels_[p])) is_finite = false;
      if (p >= reflecting) continue;
      factored.store(p + 1, std::memory_order_release);
      panels_[p].reduce(strip.from(p + 1 - first));
    }
  };
  parallel_for(ceil_div(panel_count_, kStripPanels<T>),
               threads_to_reflect<T>(rows_, rank_, cols_, threads_), factor_strip);
  is_finite_ = is_finite;
}

// Each step takes the column with the largest remaining norm. As in LAPACK the norms are downdated,
// and computed afresh once half of their digits are gone (Drmac and Bujanovic, 2008).
template <class T>
void Reflections<T>::factor_with_pivoting(const QrProblem<T>& problem) {
  using R = Real<T>;
  const Scratch<Norms<T>> norms(panel_count_);
  const Scratch<Pack<T>*> rows(panel_count_);
  for (Index p = 0; p < panel_count_; ++p) {
    is_finite_ &= load(panels_[p], problem);
    norms[p].compute(panels_[p], 0);
    rows[p] = panels_[p].rows;
  }
  for (Index j = 0; j < a_cols_; ++j) problem.order[j] = static_cast<Pivot>(j);
  const auto is_left = [&](Index p, Index from) {
    return ~lanes_before<T>(p, from) & lanes_before<T>(p, a_cols_);
  };
  const auto exchange = [](auto& one, Index lane, auto& other, Index other_lane) {
    const auto value = lane_of(one, lane);
    set_lane(one, lane, lane_of(other, other_lane));
    set_lane(other, other_lane, value);
  };

  for (Index k = 0; is_finite_ && k < rank_; ++k) {
    const Index own = k / kWidth, lane = k % kWidth;
    Index best = k;
    R peak = 0;
    for (Index p = own; p * kWidth < a_cols_; ++p) {
      const Reals<T> sizes = is_left(p, k)
                                 ? square_root(norms[p].squares) *
                                       reciprocal_binade(norms[p].factors) * panels_[p].scales
                                 : 0;
      if (!any(sizes > peak)) continue;
      peak = largest(sizes)[0];
      for (best = p * kWidth; sizes[best % kWidth] < peak;) ++best;
    }
    if (const Index p = best / kWidth, other = best % kWidth; best != k) {
      for (Index i = 0; i < rows_; ++i) exchange(rows[own][i], lane, rows[p][i], other);
      exchange(panels_[own].scales, lane, panels_[p].scales, other);
      exchange(norms[own].squares, lane, norms[p].squares, other);
      exchange(norms[own].when_computed, lane, norms[p].when_computed, other);
      exchange(norms[own].factors, lane, norms[p].factors, other);
      std::swap(problem.order[k], problem.order[best]);
    }
    panels_[own].factor(1);
    const Index later = panel_count_ - own - 1;
    const int threads = threads_to_reflect<T>(rows_ - k, 2, later * kWidth, threads_);
    parallel_ranges(later, kStripPanels<T>, threads, [&](Index first, Index count) {
      panels_[own].reduce_by_latest({&rows[own + 1 + first], static_cast<std::size_t>(count)});
    });
    for (Index p = own; p < panel_count_; ++p) {
      Norms<T>& n = norms[p];
      n.squares -= squared(rows[p][k] * n.factors);
      if (any(is_left(p, k + 1) & (n.squares < n.when_computed * std::sqrt(kEpsilon<T>)))) {
        n.compute(panels_[p], k + 1);
      }
    }
  }
  for (Index p = 0; is_finite_ && p < panel_count_; ++p) is_finite_ = finish(panels_[p]);
}

template <class T>
void Reflections<T>::write_triangle(Matrix<T> r) const {
  // Whole rows of the target at a time, a panel's width of them.
  const auto write_rows = [&](Index first, Index count) {
    for (Index top = first; top < first + count; top += kWidth) {
      const Matrix<T> band = r.row_range(top, kWidth);
      const Index height = std::clamp<Index>(rank_ - top, 0, band.rows);
      fill_with_zeros(band.block(0, 0, height, std::min(top, r.cols)));
      if (height < band.rows) fill_with_zeros(band.row_range(height, kWidth));
      for (Index left = top; height > 0 && left < r.cols; left += kWidth) {
        const Pack<T>* rows = panels_[left / kWidth].rows + top;
        Pack<T> upper[kWidth];
        for (Index i = 0; left == top && i < height; ++i) {
          upper[i] = select(lane_numbers<Real<T>>() >= Real<T>(i), rows[i], Pack<T>{});
        }
        deinterleave(left == top ? upper : rows, band.row_range(0, height).col_range(left, kWidth));
      }
    }
  };
  parallel_ranges(r.rows, kWidth, threads_to_visit(r, threads_), write_rows);
}

template <class T>
void Reflections<T>::add_residues(Real<T>* sums) const {
  for (Index p = a_cols_ / kWidth; cols_ > a_cols_ && p < panel_count_; ++p) {
    const Panel<T>& panel = panels_[p];
    const Reals<T> squares = panel.squared_norms(rank_, panel.scales);
    for (Index j = std::max(panel.top, a_cols_); j < std::min(panel.top + kWidth, cols_); ++j) {
      sums[j - a_cols_] += squares[j - panel.top];
    }
  }
}

template <class T>
void Reflections<T>::write_raw(Matrix<T> packed) const {
  for (Index p = 0; p < panel_count_; ++p) {
    deinterleave(panels_[p].rows, packed.col_range(panels_[p].top, kWidth));
  }
}

template <class T>
void Reflections<T>::write_taus(T* taus) const {
  for (Index p = 0; p < panel_count_; ++p) {
    const Panel<T>& panel = panels_[p];
    for (Index j = 0; j < panel.reflections; ++j) taus[panel.top + j] = lane_of(panel.taus, j);
  }
}

template <class T>
void Reflections<T>::expand(Matrix<T> corner, Matrix<T> target) const {
  constexpr Index kStripCols = kStripPanels<T> * kWidth;
  const Index strips = ceil_div(target.cols, kStripCols);
  std::atomic<Index> restored = 0;
  // The last strip goes first: it takes longest, and no other needs the panels that it overwrites.
  const auto expand_strip = [&](Index number) {
    const Index left = (strips - 1 - number) * kStripCols;
    const Matrix<T> columns = target.col_range(left, kStripCols);
    const Scratch<Pack<T>> memory(ceil_div(columns.cols, kWidth) * stride_);
    Strip<T> strip;
    for (Index j = 0; j < columns.cols; j += kWidth) {
      strip.add(&memory[strip.count * stride_]);
      load_padded(corner, left + j, rows_, strip.rows[strip.count - 1]);
    }
    for (Index p = ceil_div(rank_, kWidth) - 1; p >= 0; --p) {
      // A reflection leaves alone the columns of the identity on its left.
      const Index untouched = left < corner.cols ? 0 : std::max<Index>(p - left / kWidth, 0);
      if (untouched < strip.count) panels_[p].restore(strip.from(untouched));
    }
    if (borrowed_) wait_until([&] { return restored >= number; });
    ++restored;
    for (Index t = 0; t < strip.count; ++t) {
      deinterleave(strip.rows[t], columns.col_range(t * kWidth, kWidth));
    }
  };
  const int threads = threads_to_reflect<T>(rows_, rank_, target.cols, threads_);
  parallel_for(strips, threads, [&](Index number) {
    try {
      expand_strip(number);
    } catch (const std::bad_alloc&) {
      restored += strips;  // Nobody must wait for it.
      throw;
    }
  });
}

#define INSTANTIATE(T) template class Reflections<T>;
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
