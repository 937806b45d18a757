#include "kernels/copy.hpp"

#include "support/parallel.hpp"
#include "support/zipped.hpp"

namespace linwise {
namespace {

constexpr Index kSquare = 32;  // Side of the squares in which a transposition uses whole lines.

template <class T>
void copy_elements(Matrix<T> source, Matrix<T> target) {
  for (Index first = 0; first < source.cols; first += kSquare) {
    const Index last = std::min(first + kSquare, source.cols);
    for (Index i = 0; i < source.rows; ++i) {
      for (Index j = first; j < last; ++j) target(i, j) = source(i, j);
    }
  }
}

// From contiguous columns to contiguous rows.
template <class T>
void copy_transposing(Matrix<T> source, Matrix<T> target) {
  constexpr Index kSide = kLanes<T>;
  for (Index top = 0; top < source.rows; top += kSquare) {
    const Index bottom = std::min(top + kSquare, source.rows);
    for (Index j = 0; j < source.cols; j += kSide) {
      for (Index i = top; i < bottom; i += kSide) {
        const auto move = [&](Index cols, Index rows) __attribute__((always_inline)) {
          transpose_block(source.data + (j * source.col_stride + i), source.col_stride, cols, rows,
                          target.data + (i * target.row_stride + j), target.row_stride);
        };
        const Index cols = std::min(kSide, source.cols - j), rows = std::min(kSide, bottom - i);
        cols == kSide&& rows == kSide ? move(kSide, kSide) : move(cols, rows);
      }
    }
  }
}

template <class T>
void copy_serially(Matrix<T> source, Matrix<T> target) {
  if (target.prefers_columns()) source = source.t(), target = target.t();
  if (source.has_contiguous_rows() && target.has_contiguous_rows()) {
    for (Index i = 0; i < source.rows; ++i) copy_run(source.at(i, 0), target.at(i, 0), source.cols);
    return;
  }
  // A square costs as much as a few entries for each of its lines.
  const bool fills_squares =
      std::min(source.rows, kLanes<T>) * std::min(source.cols, kLanes<T>) > 3 * kLanes<T>;
  if (source.has_contiguous_columns() && target.has_contiguous_rows() && fills_squares) {
    return copy_transposing(source, target);
  }
  copy_elements(source, target);
}

}  // namespace

template <class T>
void copy(Matrix<T> source, Matrix<T> target, int threads) {
  if (threads == 1) return copy_serially(source, target);
  if (target.prefers_columns()) source = source.t(), target = target.t();
  parallel_ranges(source.rows, kSquare, threads_to_visit(source, threads),
                  [&](Index first, Index count) {
                    copy_serially(source.row_range(first, count), target.row_range(first, count));
                  });
}

template <class T>
void copy_lower(Matrix<T> source, Matrix<T> target, int threads) {
  const Index n = source.rows;
  // Strips run along the target's lines. By columns, the lower triangle is an upper one by rows.
  const bool upper = target.prefers_columns();
  if (upper) source = source.t(), target = target.t();
  parallel_for(ceil_div(n, kSquare), threads_to_visit(source, threads), [&](Index strip) {
    const Index top = strip * kSquare, height = std::min(kSquare, n - top);
    const Index left = upper ? top : 0, width = upper ? n - top : top + height;
    copy_serially(source.block(top, left, height, width), target.block(top, left, height, width));
    for (Index i = top; i < top + height; ++i) {
      std::fill_n(target.at(i, upper ? 0 : i + 1), upper ? i : n - i - 1, T{});
    }
  });
}

template <class T>
void mirror_lower(Matrix<T> a, bool conjugated, int threads) {
  parallel_for(ceil_div(a.rows, kSquare), threads_to_visit(a, threads), [&](Index strip) {
    const Index top = strip * kSquare, height = std::min(kSquare, a.rows - top);
    const Matrix<T> above = a.block(0, top, top, height);
    copy_serially(a.block(top, 0, height, top).t(), above);
    if (conjugated) conjugate_in_place(above);
    for (Index i = top; i < top + height; ++i) {
      for (Index j = top; j < i; ++j) a(j, i) = conjugated ? conjugate(a(i, j)) : a(i, j);
      if (conjugated) a(i, i) = std::real(a(i, i));
    }
  });
}

template <class T>
void transpose_in_place(Matrix<T> a, int threads) {
  if (a.prefers_columns()) a = a.t();
  const Index strips = ceil_div(a.rows, kSquare);
  parallel_for(strips, threads_to_visit(a, threads), [&](Index strip) {
    const Scratch<T> spare(kSquare * kSquare);
    const Index top = strip * kSquare;
    for (Index left = top; left < a.cols; left += kSquare) {
      const Matrix<T> above = a.row_range(top, kSquare).col_range(left, kSquare);
      const Matrix<T> below = a.block(left, top, above.cols, above.rows);
      const Matrix<T> held{spare.data(), below.rows, below.cols, kSquare, 1};
      copy_serially(above.t(), held);
      if (left > top) copy_serially(below.t(), above);
      copy_serially(held, below);
    }
  });
}

template <class T>
void conjugate_in_place(Matrix<T> a) {
  if constexpr (kIsComplex<T>) {
    if (a.prefers_columns()) a = a.t();
    for (Index i = 0; i < a.rows; ++i) {
      Index j = 0;
      for (; a.has_contiguous_rows() && j + kLanes<T> <= a.cols; j += kLanes<T>) {
        store(a.at(i, j), conjugated_entries(load(a.at(i, j))));
      }
      for (; j < a.cols; ++j) a(i, j) = std::conj(a(i, j));
    }
  }
}

template <class T>
void symmetrise(Matrix<T> a, bool conjugated, int threads) {
  constexpr Real<T> kHalf = 0.5;
  const auto image = [=](T x) { return conjugated ? conjugate(x) : x; };
  parallel_for(ceil_div(a.rows, kSquare), threads_to_visit(a, threads), [&](Index strip) {
    const Index top = strip * kSquare, bottom = std::min(top + kSquare, a.rows);
    for (Index j = 0; j < bottom; ++j) {
      for (Index i = std::max(top, j); i < bottom; ++i) {
        const T mean = a(i, j) * kHalf + image(a(j, i)) * kHalf;
        a(j, i) = image(mean);
        a(i, j) = mean;
      }
    }
  });
}

#define INSTANTIATE(T)                                 \
  template void copy(Matrix<T>, Matrix<T>, int);       \
  template void copy_lower(Matrix<T>, Matrix<T>, int); \
  template void mirror_lower(Matrix<T>, bool, int);    \
  template void conjugate_in_place(Matrix<T>);         \
  template void transpose_in_place(Matrix<T>, int);    \
  template void symmetrise(Matrix<T>, bool, int);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
