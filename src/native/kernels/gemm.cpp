// A block of b is packed into panels that stay in L2. Strips of a pass over it from L1 (Goto and
// van de Geijn, Anatomy of high-performance matrix multiplication, 2008).
//
// The error is at most gamma(k) |a| |b| for a depth of k, in any order of summation (Higham,
// section 3.5). Summing each block of the depth apart lowers k to the block's length plus their
// number.
#include "kernels/copy.hpp"
#include "kernels/grid.hpp"
#include "kernels/multiply.hpp"
#include "kernels/tile.hpp"
#include "support/parallel.hpp"

namespace linwise {
namespace {

// The smallest L1 in use. Assuming a larger one would let a strip of a evict itself.
constexpr Index kL1Bytes = 32 * 1024, kL1Ways = 8;

// As many lines of a matrix as the processor can read ahead side by side.
constexpr Index kFewStreams = 32;

// The columns of b in panels one tile wide: b itself if it is fit for that, or else a copy.
template <class T>
struct Panels {
  static constexpr Index kWidth = kTileCols<T>;
  Matrix<T> first, last;
  Index whole, step = kWidth;  // The panels before `last`, and how far apart they are.

  Panels(const Product<T>& p, T* buffer) : first(p.b) {
    const Matrix<T> b = p.b;
    whole = (b.cols - (p.part == Part::kAll ? last_tile_cols<T>(b.cols) : 0)) / kWidth;
    last = b.col_range(whole * kWidth, b.cols);
    const bool stays_in_l1 = std::abs(b.row_stride) * b.rows * Index{sizeof(T)} <= kL1Bytes;
    if (b.has_contiguous_rows() && (stays_in_l1 || p.c.rows <= kTileRows<T>)) return;
    first = {buffer, b.rows, kWidth, kWidth, 1};
    step = b.rows * kWidth;
    if (b.has_contiguous_rows()) {
      for (Index k = 0; k < b.rows; ++k) {
        const T* row = b.at(k, 0);
        for (Index j = 0; j < whole; ++j) {
          std::memcpy(buffer + j * step + k * kWidth, row + j * kWidth, kWidth * sizeof(T));
        }
      }
    } else {
      for (Index j = 0; j < whole; ++j) {
        copy(b.col_range(j * kWidth, kWidth), {buffer + j * step, b.rows, kWidth, kWidth, 1});
      }
    }
    const Matrix<T> packed{buffer + whole * step, b.rows, last.cols, round_up(last.cols, kLanes<T>),
                           1};
    if (last.cols > 0) copy(std::exchange(last, packed), packed);
  }

  Product<T> tile(Product<T> strip, Index panel) const {
    strip.b = panel < whole ? first : last;
    strip.b.data += panel < whole ? panel * step : 0;
    strip.c = strip.c.col_range(panel * kWidth, panel < whole ? kWidth : last.cols);
    return strip;
  }
};

// For a tile that the diagonal of its part crosses, in column `diagonal` of its first row.
template <class T>
bool multiply_across_diagonal(Product<T> tile, Index diagonal) {
  Reals<T> room[kTileRows<T>][2];
  const Matrix<T> c = tile.c;
  tile.c = {reinterpret_cast<T*>(room), c.rows, c.cols, kTileCols<T>, 1};
  // The sums must be rounded as in any other tile, since the cut decides which tiles these are.
  if (tile.update != Update::kAssign) copy(c, tile.c);
  multiply_tiles(tile, kOnce);
  FiniteCheck<Reals<T>> check;
  for (Index i = 0; i < c.rows; ++i) {
    const Real<T> first = Real<T>(tile.part == Part::kUpper ? diagonal + i : 0);
    const Index end = tile.part == Part::kLower ? std::min(diagonal + i + 1, c.cols) : c.cols;
    for (Index j = 0; j < end; j += kLanes<T>) {
      const Index count = std::min(kLanes<T>, end - j);
      const Reals<T> old = load_first(c.at(i, j), count);
      const Reals<T> fresh = room[i][j / kLanes<T>];
      store_first(c.at(i, j), entry_numbers<T>() + Real<T>(j) >= first ? fresh : old, count);
      check.add(fresh);
    }
  }
  return check.passed();
}

template <class T>
bool multiply_strip(const Product<T>& strip, const Panels<T>& panels, Matrix<T> ahead) {
  constexpr Index kWidth = kTileCols<T>;
  const Index count = panels.whole + (panels.last.cols > 0);
  // The diagonal crosses the panels from `entered` to `left`.
  const Index entered = std::clamp<Index>(strip.diagonal / kWidth, 0, count);
  const Index left =
      std::clamp<Index>(ceil_div(strip.diagonal + strip.c.rows, kWidth), entered, count);
  const Index first = strip.part == Part::kUpper ? left : 0,
              end = strip.part == Part::kLower ? entered : count;
  bool is_finite = true;
  if (const Index whole = std::min(end, panels.whole) - first; whole > 0) {
    const Repeats along{whole, 0, panels.step, kWidth, ahead.data, ahead.rows, ahead.row_stride};
    is_finite &=
        multiply_tiles(panels.tile(strip, first),
                       whole < ahead.rows && ahead.is_dense()
                           ? along.fetching(ahead.data, ahead.rows * ahead.cols, ahead.cols)
                           : along);
  }
  if (first < end && end > panels.whole)
    is_finite &= multiply_tiles(panels.tile(strip, panels.whole), kOnce);
  for (Index panel = entered; strip.part != Part::kAll && panel < left; ++panel) {
    is_finite &=
        multiply_across_diagonal(panels.tile(strip, panel), strip.diagonal - panel * kWidth);
  }
  return is_finite;
}

// Where a strip has only a tile or two, it is the strips that repeat.
template <class T>
bool multiply_downwards(const Product<T>& p, const Panels<T>& panels, Index strips,
                        Matrix<T> ahead) {
  constexpr Index kRows = kTileRows<T>;
  bool is_finite = true;
  const Repeats down{strips, kRows * p.a.row_stride, 0, kRows * p.c.row_stride};
  const Index count = panels.whole + (panels.last.cols > 0);
  const Index share = ahead.is_dense() ? ahead.rows * ahead.cols / count : 0;
  for (Index panel = 0; panel < count; ++panel) {
    is_finite &=
        multiply_tiles(panels.tile(p.row_range(0, kRows), panel),
                       share ? down.fetching(ahead.data + panel * share, share, p.a.cols) : down);
  }
  return is_finite;
}

// Whether the lines of a strip of a would evict each other before their next use. Far-apart columns
// do, and so do rows that all fall in one set of the cache, as with sizes that are powers of two.
template <class T>
bool needs_gathering(const Product<T>& p) {
  constexpr Index kBytes = sizeof(T);
  if (!p.a.has_contiguous_rows())
    return p.a.cols > kFewStreams && std::abs(p.a.col_stride) * p.a.cols * kBytes > kL1Bytes;
  const bool repays_a_copy = p.c.cols >= 6 * kTileCols<T>;
  const bool shares_a_set = p.a.row_stride * kBytes % (kL1Bytes / kL1Ways) == 0;
  return repays_a_copy && shares_a_set && std::min(kTileRows<T>, p.a.rows) > kL1Ways;
}

template <class T>
bool multiply_block(Product<T> p, T* panel_buffer, T* strip_buffer) {
  constexpr Index kRows = kTileRows<T>;
  if (p.part == Part::kLower && p.diagonal < 0) {
    if (-p.diagonal >= p.c.rows) return true;
    p = p.row_range(-p.diagonal, p.c.rows);
  }
  if (p.part == Part::kUpper) {
    if (p.c.cols <= p.diagonal) return true;
    p = p.row_range(0, p.c.cols - p.diagonal);
  }
  const Panels<T> panels(p, panel_buffer);
  const bool gather = needs_gathering(p);
  // Its tiles are so quick that the cost of a call shows.
  const bool is_slight =
      p.part == Part::kAll && p.c.cols <= 2 * kTileCols<T> && p.a.cols * Index{sizeof(T)} <= 256;
  bool is_finite = true;
  for (Index top = 0, height; top < p.c.rows; top += height) {
    height = p.c.rows - top < 5 * kRows ? p.c.rows - top : 4 * kRows;
    Product<T> strips = p.row_range(top, height);
    if (gather) {
      const Matrix<T> near{strip_buffer, height, p.a.cols,
                           round_up(p.a.cols, kLanes<T>) + kTileCols<T>, 1};
      copy(strips.a, near);
      strips.a = near;
    }
    if (is_slight && height == 4 * kRows) {
      is_finite &= multiply_downwards(strips, panels, 4, p.a.row_range(top + height, height));
      continue;
    }
    for (Index i = 0, rows; i < height; i += rows) {
      rows = strip_rows<T>(height - i);
      // The rows of a that are read from memory next.
      const Index next = std::min(top + i + (gather ? height : rows), p.a.rows);
      is_finite &= multiply_strip(strips.row_range(i, rows), panels,
                                  p.a.row_range(next, p.a.has_contiguous_rows() ? kRows : 0));
    }
  }
  return is_finite;
}

constexpr Index even_blocks(Index total, Index limit) {
  return total <= limit ? total : ceil_div(total, ceil_div(total, limit));
}

// The terms that are summed in one pass. Nothing else about the blocking changes a result's bits.
template <class T>
Index depth_of_pass(const Product<T>& p, const Tuning& tuning) {
  const Index capacity = tuning.panel_bytes / Index{sizeof(T)};
  const Index padded_cols = round_up(p.c.cols, kTileCols<T>);
  Index depth_limit = tuning.depth_block;
  if (p.a.cols > depth_limit) {
    // A narrow b leaves room to go deeper, and so to read a in longer streams.
    depth_limit = std::clamp(capacity / padded_cols, depth_limit, 4 * depth_limit);
  }
  // A single strip reads b in place; few rows at a time keep that a handful of streams.
  if (p.c.rows <= kTileRows<T> && p.b.has_contiguous_rows() && p.c.cols > 256)
    depth_limit = kFewStreams / 2;
  // Likewise two tiles' width of c would not repay a copy of a.
  if (p.a.has_contiguous_columns() && p.c.cols <= 2 * kTileCols<T> &&
      needs_gathering(p.depth_range(0, depth_limit)))
    depth_limit = kFewStreams;
  return even_blocks(p.a.cols, depth_limit);
}

template <class T>
bool gemm_serially(const Product<T>& p, Index depth, const Tuning& tuning) {
  const Index capacity = tuning.panel_bytes / Index{sizeof(T)};
  const Index padded_cols = round_up(p.c.cols, kTileCols<T>);
  const Index width = padded_cols * depth <= capacity
                          ? padded_cols
                          : round_up(even_blocks(p.c.cols, capacity / depth + 1), kTileCols<T>);
  const Scratch<T> buffer(depth * width + 5 * kTileRows<T> * (depth + 2 * kTileCols<T>));
  bool is_finite = true;
  for (Index k = 0; k < p.a.cols; k += depth) {
    for (Index j = 0; j < p.c.cols; j += width) {
      is_finite &= multiply_block(p.depth_range(k, depth).col_range(j, width), buffer.data(),
                                  buffer.data() + depth * width);
    }
  }
  return is_finite;
}

template <class T>
Grid grid_for(const Product<T>& p, int threads) {
  const bool is_whole = p.part == Part::kAll;
  const ProductCosts costs{p.c.rows, p.c.cols, is_whole ? kLanes<T> : kTileCols<T>,
                           (p.b.has_contiguous_rows() ? 8 : 20) / kParts<T>,
                           needs_gathering(p) ? 20 : 4};
  // A triangle's pieces are unequal, and nearly half of them are empty.
  Grid grid = cut_into(is_whole ? threads : 6 * threads, costs);
  // Large pieces are cut again, so that a thread that falls behind can be helped.
  if (grid.height < p.c.rows) {
    grid.height = ceil_div(grid.height, std::max<Index>(grid.height / 400, 1));
  } else if (const Index pieces = grid.width / 256; pieces > 1) {
    grid.width = round_up(ceil_div(grid.width, pieces), kTileCols<T>);
  }
  return grid;
}

}  // namespace

template <class T>
bool gemm(Product<T> p, const Tuning& tuning) {
  Product<T> whole = p.whole(tuning);
  if (!whole.c.has_contiguous_rows()) p = p.t(), whole = whole.t();
  const Index depth = depth_of_pass(whole, tuning);
  const int threads = threads_for(p.multiply_adds(), kMultiplyAddsPerThread, tuning.threads);
  if (threads == 1) return gemm_serially(p, depth, tuning);
  const Grid grid = grid_for(p, threads);
  const Index across = ceil_div(p.c.cols, grid.width),
              pieces = across * ceil_div(p.c.rows, grid.height);
  std::atomic<bool> is_finite = true;
  parallel_for(pieces, threads, [&](Index task) {
    // The full pieces of a triangle go first, so the threads finish together.
    if (p.part == Part::kLower) task = pieces - 1 - task;
    const Index top = task / across * grid.height;
    const Index left =
        (p.part == Part::kAll ? task % across : across - 1 - task % across) * grid.width;
    Product<T> own = p.row_range(top, grid.height).col_range(left, grid.width);
    // Small pieces of c share cache lines, which would go from thread to thread at every pass.
    const bool is_small = own.c.rows * own.c.cols * Index{sizeof(T)} <= kL1Bytes / 4;
    const CopyUnless c(!is_small || p.part != Part::kAll || p.a.cols <= 2 * depth, own.c.t());
    own.c = c.view.t();
    if (!gemm_serially(own, depth, tuning)) is_finite = false;
    c.write_back();
  });
  return is_finite;
}

#define INSTANTIATE(T) template bool gemm(Product<T>, const Tuning&);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
