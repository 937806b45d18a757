// A block of b is packed into panels that stay in L2. Strips of a pass over it from L1 (Goto and
// van de Geijn, Anatomy of high-performance matrix multiplication, 2008).
//
// The error is at most gamma(k) |a| |b| for a depth of k, in any order of summation (Higham,
// section 3.5). Summing each block of the depth apart lowers k to the block's length plus their
// number.
#include "kernels/copy.hpp"
#include "kernels/multiply.hpp"
#include "kernels/tile.hpp"
#include "support/parallel.hpp"
#include "support/sizes.hpp"

namespace linwise {
namespace {

// The smallest L1 in use. Assuming a larger one would let a strip of a evict itself.
constexpr Index kL1Bytes = 32 * 1024, kL1Ways = 8;

// The columns of b in panels one tile wide. Whole panels are read in place when they are already
// fit for it; the last is padded with zeros.
template <class T>
class Panels {
 public:
  Panels(Matrix<T> b, Index uses, T* buffer) : b_(b), buffer_(buffer) {
    const bool stays_in_l1 = std::abs(b.row_stride) * b.rows * Index{sizeof(T)} <= kL1Bytes;
    const bool in_place = b.has_contiguous_rows() && (stays_in_l1 || uses == 1);
    const Index whole = b.cols / kWidth * kWidth;
    first_packed_ = in_place ? whole : 0;
    Index j = first_packed_;
    if (b.has_contiguous_rows() && !in_place) {
      for (Index k = 0; k < b.rows; ++k) {
        const T* row = b.at(k, 0);
        for (j = 0; j < whole; j += kWidth) {
          std::memcpy(packed(j) + k * kWidth, row + j, kWidth * sizeof(T));
        }
      }
    }
    for (; j < b.cols; j += kWidth) {
      const Matrix<T> columns = b.col_range(j, kWidth);
      if (columns.cols < kWidth) std::fill_n(packed(j), b.rows * kWidth, T{});
      copy(columns, {packed(j), b.rows, columns.cols, kWidth, 1});
    }
  }

  const T* start(Index j) const { return j < first_packed_ ? b_.data + j : packed(j); }
  Index stride(Index j) const { return j < first_packed_ ? b_.row_stride : kWidth; }

 private:
  static constexpr Index kWidth = kTileCols<T>;
  T* packed(Index j) const { return buffer_ + j * b_.rows; }

  Matrix<T> b_;
  T* buffer_;
  Index first_packed_;
};

// Writes a tile that overhangs the edge of c or the diagonal of its part.
template <class T>
[[gnu::noinline]] void merge_ragged(const Product<T>& strip, Index j, const T* tile) {
  const Index width = std::min(kTileCols<T>, strip.c.cols - j);
  for (Index i = 0; i < strip.c.rows; ++i, tile += kTileCols<T>) {
    const Index on_diagonal = strip.diagonal + i - j;
    const T first = T(strip.part == Part::kUpper ? on_diagonal : 0);
    const T last = T(strip.part == Part::kLower ? on_diagonal : width);
    T* row = strip.c.at(i, j);
    Index col = 0;
    for (; col + kLanes<T> <= width; col += kLanes<T>) {
      const Vec<T> old = load(row + col), at = lane_numbers<T>() + T(col);
      const Vec<T> fresh = updated(old, load(tile + col), strip.update);
      store(row + col, ((at >= first) & (at <= last)) ? fresh : old);
    }
    for (; col < width; ++col) {
      if (T(col) >= first && T(col) <= last) row[col] = updated(row[col], tile[col], strip.update);
    }
  }
}

template <class T, Index Rows, Index Vectors>
LINWISE_INLINE void multiply_tile(const Product<T>& strip, const Panels<T>& panels, Index j) {
  constexpr Index kWidth = Vectors * kLanes<T>;
  T* const c = strip.c.data + j;
  const Index c_stride = strip.c.row_stride;
  LINWISE_UNROLL for (Index i = 0; i < Rows; ++i) __builtin_prefetch(c + i * c_stride + kWidth - 1);
  const Tile<T, Rows, Vectors> tile(strip.a, panels.start(j), panels.stride(j), strip.a.cols);
  const bool ragged = j + kWidth > strip.c.cols ||
                      (strip.part == Part::kLower && j + kWidth - 1 > strip.diagonal) ||
                      (strip.part == Part::kUpper && j < strip.diagonal + Rows - 1);
  const auto at = [&](Index i, Index v) { return c + i * c_stride + v * kLanes<T>; };
  if (ragged) {
    Vec<T> spilled[Rows][2];
    tile.each([&](Index i, Index v) { spilled[i][v] = tile.sums[i][v]; });
    merge_ragged(strip, j, reinterpret_cast<const T*>(spilled));
  } else if (strip.update == Update::kAssign) {
    tile.each([&](Index i, Index v) { store(at(i, v), tile.sums[i][v]); });
  } else {
    const T sign = strip.update == Update::kAdd ? 1 : -1;
    tile.each([&](Index i, Index v) { store(at(i, v), load(at(i, v)) + sign * tile.sums[i][v]); });
  }
}

template <class T, Index Rows>
[[gnu::noinline]] void multiply_strip(const Product<T>& strip, const Panels<T>& panels) {
  Index j = 0, end = strip.c.cols;
  if (strip.part == Part::kLower) end = std::min(end, strip.diagonal + Rows);
  if (strip.part == Part::kUpper) {
    j = std::max<Index>(strip.diagonal, 0) / kTileCols<T> * kTileCols<T>;
  }
  for (; j + kLanes<T> < end; j += kTileCols<T>) multiply_tile<T, Rows, 2>(strip, panels, j);
  if (j < end) multiply_tile<T, Rows, 1>(strip, panels, j);
}

// Whether the lines of a strip of a would evict each other before their next use. Far-apart columns
// do, and so do rows that all fall in one set of the cache, as with sizes that are powers of two.
template <class T>
bool needs_gathering(const Product<T>& p) {
  constexpr Index kBytes = sizeof(T);
  if (!p.a.has_contiguous_rows()) return std::abs(p.a.col_stride) * p.a.cols * kBytes > kL1Bytes;
  const bool repays_a_copy = p.c.cols >= 6 * kTileCols<T>;
  const bool shares_a_set = p.a.row_stride * kBytes % (kL1Bytes / kL1Ways) == 0;
  return repays_a_copy && shares_a_set && std::min(kTileRows, p.a.rows) > kL1Ways;
}

template <class T>
void multiply_block(Product<T> p, T* panel_buffer, T* strip_buffer) {
  if (p.part == Part::kLower && p.diagonal < 0) {
    if (-p.diagonal >= p.c.rows) return;
    p = p.row_range(-p.diagonal, p.c.rows);
  }
  if (p.part == Part::kUpper) {
    if (p.c.cols <= p.diagonal) return;
    p = p.row_range(0, p.c.cols - p.diagonal);
  }
  const Panels<T> panels(p.b, ceil_div(p.c.rows, kTileRows), panel_buffer);
  const bool gather = needs_gathering(p);
  for (Index top = 0; top < p.c.rows; top += 4 * kTileRows) {
    Product<T> strips = p.row_range(top, 4 * kTileRows);
    if (gather) {
      const Matrix<T> near{strip_buffer, strips.a.rows, p.a.cols, p.a.cols + kTileCols<T>, 1};
      copy(strips.a, near);
      strips.a = near;
    }
    for (Index i = 0, rows; i < strips.c.rows; i += rows) {
      // Two middling strips beat a full one and a sliver, which would wait on latency.
      const Index left = strips.c.rows - i;
      rows = left <= kTileRows ? left : std::min(kTileRows, ceil_div(left, 2));
      with_fixed<1, kTileRows>(
          rows, [&](auto height) { multiply_strip<T, height>(strips.row_range(i, rows), panels); });
    }
  }
}

constexpr Index even_blocks(Index total, Index limit) {
  return total <= limit ? total : ceil_div(total, ceil_div(total, limit));
}

template <class T>
void gemm_serially(const Product<T>& p, const Tuning& tuning) {
  const Index capacity = tuning.panel_bytes / Index{sizeof(T)};
  const Index padded_cols = round_up(p.c.cols, kTileCols<T>);
  Index depth_limit = tuning.depth_block;
  if (p.a.cols > depth_limit) {
    // A narrow b leaves room to go deeper, and so to read a in longer streams.
    depth_limit = std::clamp(capacity / padded_cols, depth_limit, 4 * depth_limit);
  }
  // A single strip reads b in place; few rows at a time keep that a handful of streams.
  if (p.c.rows <= kTileRows && p.b.has_contiguous_rows() && p.c.cols > 256) depth_limit = 16;
  const Index depth = even_blocks(p.a.cols, depth_limit);
  const Index width = padded_cols * depth <= capacity
                          ? padded_cols
                          : round_up(even_blocks(p.c.cols, capacity / depth + 1), kTileCols<T>);
  const Scratch<T> buffer(depth * width + 4 * kTileRows * (depth + kTileCols<T>));
  for (Index k = 0; k < p.a.cols; k += depth) {
    for (Index j = 0; j < p.c.cols; j += width) {
      multiply_block(p.depth_range(k, depth).col_range(j, width), buffer.data(),
                     buffer.data() + depth * width);
    }
  }
}

}  // namespace

template <class T>
void gemm(Product<T> p, const Tuning& tuning) {
  if (!p.c.has_contiguous_rows()) p = p.t();
  const int threads = threads_for(p.multiply_adds(), kMultiplyAddsPerThread, tuning.threads);
  if (threads == 1) return gemm_serially(p, tuning);
  // Threads with their own columns pack nothing twice. Tall products divide by rows instead.
  const bool by_columns =
      p.part != Part::kAll || p.c.cols >= std::min<Index>(p.c.rows, 128 * threads);
  const Index total = by_columns ? p.c.cols : p.c.rows;
  const Index fewest = p.part == Part::kAll ? threads : 3 * threads;
  const Index wanted = std::max(fewest, round_up(total / (by_columns ? 128 : 512), threads));
  const Index piece = round_up(ceil_div(total, wanted), by_columns ? kTileCols<T> : kTileRows);
  const Index pieces = ceil_div(total, piece);
  parallel_for(pieces, threads, [&](Index task) {
    // The tallest columns go first, so the threads finish together.
    const Index first = (p.part == Part::kUpper ? pieces - 1 - task : task) * piece;
    gemm_serially(by_columns ? p.col_range(first, piece) : p.row_range(first, piece), tuning);
  });
}

#define INSTANTIATE(T) template void gemm(Product<T>, const Tuning&);
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
