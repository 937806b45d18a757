// Products with a few columns, where reading a is the whole cost. Several lines of a are read side
// by side, as dot products or as sums of columns. The bound is that of gemm.cpp.
#include "kernels/copy.hpp"
#include "kernels/multiply.hpp"
#include "support/simd.hpp"
#include "support/sizes.hpp"

namespace linwise {
namespace {

// Lines of a read side by side: as many streams as the registers allow.
template <Index Cols>
constexpr Index kRowStreams = std::min<Index>(kRegisters * 3 / 4 / Cols, 8);
template <Index Cols>
constexpr Index kColumnStreams = Cols == 1 || kRegisters == 32 ? 8 : 4;

// With several columns there is enough arithmetic to keep the processor from reading far ahead.
template <Index Cols, class T>
LINWISE_INLINE void read_ahead(const T* position) {
  if constexpr (Cols > 1 && kVectorBytes >= 32) __builtin_prefetch(position);
}

// Where to read ahead of entry k of a line. Past its end lies the line that its stream takes next.
template <class T>
LINWISE_INLINE Index ahead_of(Index k, Index length, Index next_line) {
  // About as many bytes as one core reads in the time that memory takes to answer.
  const Index target = k + std::min<Index>(1536 / sizeof(T), length);
  return target < length ? target : next_line + target - length;
}

template <class T, Index Rows, Index Cols>
LINWISE_INLINE void dot_rows(const Product<T>& p, Index top) {
  const T *a = p.a.at(top, 0), *b = p.b.data;
  const Index a_stride = p.a.row_stride, b_stride = p.b.col_stride, depth = p.a.cols;
  Vec<T> sums[Rows][Cols] = {};
  const auto accumulate = [&](Index k, auto keep) {
    const Index ahead = ahead_of<T>(k, depth, Rows * a_stride);
    Vec<T> columns[Cols];
    LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) columns[j] = keep(load(b + j * b_stride + k));
    LINWISE_UNROLL for (Index i = 0; i < Rows; ++i) {
      const Vec<T> row = keep(load(a + i * a_stride + k));
      read_ahead<Cols>(a + i * a_stride + ahead);
      LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) sums[i][j] += row * columns[j];
    }
  };
  Index k = 0;
  for (; k + kLanes<T> <= depth; k += kLanes<T>) accumulate(k, [](Vec<T> v) { return v; });
  if (k < depth) {
    // The last vector overlaps the one before; lanes already counted are dropped.
    const auto fresh = lane_numbers<T>() >= T(k + kLanes<T> - depth);
    accumulate(depth - kLanes<T>, [&](Vec<T> v) { return fresh ? v : Vec<T>{}; });
  }
  LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) {
    T* c = p.c.at(top, j);
    LINWISE_UNROLL for (Index i = 0; i < Rows; ++i) c[i] = updated(c[i], sum(sums[i][j]), p.update);
  }
}

template <class T, Index Depth, Index Cols>
LINWISE_INLINE void add_columns(const Product<T>& p, Index left) {
  const T* a = p.a.at(0, left);
  T* c = p.c.data;
  const Index a_stride = p.a.col_stride, c_stride = p.c.col_stride, rows = p.a.rows;
  T weights[Depth][Cols];
  LINWISE_UNROLL for (Index k = 0; k < Depth; ++k) {
    LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) {
      weights[k][j] = p.update == Update::kSubtract ? -p.b(left + k, j) : p.b(left + k, j);
    }
  }
  const auto accumulate = [&](Index i, auto lanes) {
    const Index ahead = ahead_of<T>(i, rows, Depth * a_stride);
    // The terms meet each other before they meet c, which may be far larger.
    Vec<T, lanes> sums[Cols] = {};
    LINWISE_UNROLL for (Index k = 0; k < Depth; ++k) {
      const auto column = load<T, lanes>(a + k * a_stride + i);
      read_ahead<Cols>(a + k * a_stride + ahead);
      LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) sums[j] += column * weights[k][j];
    }
    LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) {
      T* const target = c + j * c_stride + i;
      store(target, load<T, lanes>(target) + sums[j]);
    }
  };
  Index i = 0;
  for (; i + kLanes<T> <= rows; i += kLanes<T>) accumulate(i, Fixed<kLanes<T>>{});
  for (; i < rows; ++i) accumulate(i, Fixed<1>{});
}

template <class T>
void multiply_shallow(const Product<T>& p) {
  for (Index j = 0; j < p.c.cols; ++j) {
    for (Index i = 0; i < p.c.rows; ++i) {
      T total = 0;
      for (Index k = 0; k < p.a.cols; ++k) total += p.a(i, k) * p.b(k, j);
      p.c(i, j) = updated(p.c(i, j), total, p.update);
    }
  }
}

template <class T, Index Cols>
void multiply_columns(const Product<T>& p) {
  Index next = 0;
  if (p.a.has_contiguous_columns() && p.a.prefers_columns()) {
    constexpr Index kStep = kColumnStreams<Cols>;
    if (p.update == Update::kAssign) fill_with_zeros(p.c);
    for (; next + kStep <= p.a.cols; next += kStep) add_columns<T, kStep, Cols>(p, next);
    for (; next < p.a.cols; ++next) add_columns<T, 1, Cols>(p, next);
  } else if (p.a.has_contiguous_rows() && p.a.cols >= kLanes<T>) {
    constexpr Index kStep = kRowStreams<Cols>;
    for (; next + kStep <= p.a.rows; next += kStep) dot_rows<T, kStep, Cols>(p, next);
    for (; next + 2 <= p.a.rows; next += 2) dot_rows<T, 2, Cols>(p, next);
    for (; next < p.a.rows; ++next) dot_rows<T, 1, Cols>(p, next);
  } else {
    multiply_shallow(p);
  }
}

}  // namespace

template <class T>
void skinny_product(const Product<T>& p) {
  with_fixed<1, kSkinnyCols>(p.c.cols, [&](auto cols) { multiply_columns<T, cols>(p); });
}

#define INSTANTIATE(T) template void skinny_product(const Product<T>&);
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
