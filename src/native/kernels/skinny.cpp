// Products with a few columns, where reading a is the whole cost. Several lines of a are read side
// by side, as dot products or as sums of columns. The bound is that of gemm.cpp.
#include "kernels/copy.hpp"
#include "kernels/multiply.hpp"
#include "support/sizes.hpp"
#include "support/zipped.hpp"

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

// The sum of a row's entries times a column's. Complex ones are multiplied part by part, and by
// the column with its parts swapped.
template <class T>
struct Dot {
  Reals<T> sums[kParts<T>];

  LINWISE_INLINE void add(Reals<T> row, Reals<T> column) {
    sums[0] += row * column;
    if constexpr (kIsComplex<T>) sums[1] += row * with_parts_swapped(column);
  }

  LINWISE_INLINE T total() const {
    if constexpr (kIsComplex<T>) return {sum(conjugated_entries(sums[0])), sum(sums[1])};
    return sum(sums[0]);
  }
};

template <class T, Index Rows, Index Cols>
LINWISE_INLINE void dot_rows(const Product<T>& p, Index top) {
  const T *a = p.a.at(top, 0), *b = p.b.data;
  const Index a_stride = p.a.row_stride, b_stride = p.b.col_stride, depth = p.a.cols;
  Dot<T> dots[Rows][Cols] = {};
  for_each_vector<T>(depth, [&](Index k, auto count) {
    const Index ahead = ahead_of<T>(k, depth, Rows * a_stride);
    Reals<T> columns[Cols];
    LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) columns[j] =
        load_first(b + j * b_stride + k, count);
    LINWISE_UNROLL for (Index i = 0; i < Rows; ++i) {
      const Reals<T> row = load_first(a + i * a_stride + k, count);
      read_ahead<Cols>(a + i * a_stride + ahead);
      LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) dots[i][j].add(row, columns[j]);
    }
  });
  LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) {
    T* c = p.c.at(top, j);
    LINWISE_UNROLL for (Index i = 0; i < Rows; ++i) c[i] =
        updated(c[i], dots[i][j].total(), p.update);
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
  for_each_vector<T>(rows, [&](Index i, auto count) {
    const Index ahead = ahead_of<T>(i, rows, Depth * a_stride);
    // The terms meet each other before they meet c, which may be far larger.
    WeightedSum<T> sums[Cols] = {};
    LINWISE_UNROLL for (Index k = 0; k < Depth; ++k) {
      const Reals<T> column = load_first(a + k * a_stride + i, count);
      read_ahead<Cols>(a + k * a_stride + ahead);
      LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) sums[j].add(weights[k][j], column);
    }
    LINWISE_UNROLL for (Index j = 0; j < Cols; ++j) {
      T* const target = c + j * c_stride + i;
      store_first(target, load_first(target, count) + sums[j].total(), count);
    }
  });
}

template <class T, Index Cols>
void multiply_columns(const Product<T>& p) {
  Index next = 0;
  if (!p.a.has_contiguous_rows() || (p.a.has_contiguous_columns() && p.a.prefers_columns())) {
    constexpr Index kStep = kColumnStreams<Cols * kParts<T>>;
    if (p.update == Update::kAssign) fill_with_zeros(p.c);
    for (; next + kStep <= p.a.cols; next += kStep) add_columns<T, kStep, Cols>(p, next);
    for (; next < p.a.cols; ++next) add_columns<T, 1, Cols>(p, next);
  } else {
    constexpr Index kStep = kRowStreams<Cols * kParts<T>>;
    for (; next + kStep <= p.a.rows; next += kStep) dot_rows<T, kStep, Cols>(p, next);
    for (; next + 2 <= p.a.rows; next += 2) dot_rows<T, 2, Cols>(p, next);
    for (; next < p.a.rows; ++next) dot_rows<T, 1, Cols>(p, next);
  }
}

}  // namespace

template <class T>
void skinny_product(const Product<T>& p) {
  with_fixed<1, kSkinnyCols<T>>(p.c.cols, [&](auto cols) { multiply_columns<T, cols>(p); });
}

#define INSTANTIATE(T) template void skinny_product(const Product<T>&);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
