// Contiguous columns move in squares that are transposed in registers. A complex column is then a
// real one of twice the length, whose vectors pair up into packs.
#include "kernels/interleave.hpp"

namespace linwise {
namespace {

template <int First>
constexpr int alternate_lane(int lane) {
  return 2 * lane + First;
}

template <int Lanes, int First>
constexpr int zipped_lane(int lane) {
  return First + lane / 2 + lane % 2 * Lanes;
}

template <class R>
void gather_columns(Matrix<R> source, Vec<R>* to) {
  constexpr Index kWidth = kLanes<R>;
  const auto column = [&](Index k) { return source.at(0, std::min(k, source.cols - 1)); };
  Vec<R> square[kWidth];
  if (source.rows < kWidth) {
    LINWISE_UNROLL for (Index k = 0; k < kWidth; ++k) square[k] =
        load_first(column(k), source.rows);
    transpose<R>(square);
    LINWISE_UNROLL for (Index k = 0; k < kWidth; ++k) {
      if (k < source.rows) to[k] = square[k];
    }
    return;
  }
  for (Index next = 0; next < source.rows; next += kWidth) {
    const Index i = std::min(next, source.rows - kWidth);  // The last square overlaps.
    LINWISE_UNROLL for (Index k = 0; k < kWidth; ++k) square[k] = load(column(k) + i);
    transpose<R>(square);
    LINWISE_UNROLL for (Index k = 0; k < kWidth; ++k) to[i + k] = square[k];
  }
}

template <class R>
void scatter_columns(const Vec<R>* from, Matrix<R> target) {
  constexpr Index kWidth = kLanes<R>;
  Vec<R> square[kWidth];
  if (target.rows < kWidth) {
    LINWISE_UNROLL for (Index k = 0; k < kWidth; ++k) square[k] =
        from[std::min(k, target.rows - 1)];
    transpose<R>(square);
    LINWISE_UNROLL for (Index k = 0; k < kWidth; ++k) {
      if (k < target.cols) store_first(target.at(0, k), square[k], target.rows);
    }
    return;
  }
  for (Index next = 0; next < target.rows; next += kWidth) {
    const Index i = std::min(next, target.rows - kWidth);
    LINWISE_UNROLL for (Index k = 0; k < kWidth; ++k) square[k] = from[i + k];
    transpose<R>(square);
    LINWISE_UNROLL for (Index k = 0; k < kWidth; ++k) {
      if (k < target.cols) store(target.data + k * target.col_stride + i, square[k]);
    }
  }
}

template <class T>
Matrix<Real<T>> as_real_columns(Matrix<T> a) {
  return {reinterpret_cast<Real<T>*>(a.data), kParts<T> * a.rows, a.cols, 1,
          kParts<T> * a.col_stride};
}

template <class T>
LINWISE_INLINE Pack<T> load_row(const T* row, Index count) {
  if constexpr (kIsComplex<T>) {
    constexpr Index kWidth = kPackLanes<T>;
    const auto* parts = reinterpret_cast<const Real<T>*>(row);
    const Reals<T> low = load_first(parts, std::min(2 * count, kWidth));
    const Reals<T> high = 2 * count > kWidth ? load_first(parts + kWidth, 2 * count - kWidth) : low;
    return {shuffle<alternate_lane<0>>(low, high), shuffle<alternate_lane<1>>(low, high)};
  } else {
    return load_first(row, count);
  }
}

template <class T>
LINWISE_INLINE void store_row(T* row, Pack<T> pack, Index count) {
  if constexpr (kIsComplex<T>) {
    constexpr Index kWidth = kPackLanes<T>;
    auto* parts = reinterpret_cast<Real<T>*>(row);
    const Reals<T> low = shuffle<zipped_lane<kWidth, 0>>(pack.re, pack.im);
    const Reals<T> high = shuffle<zipped_lane<kWidth, kWidth / 2>>(pack.re, pack.im);
    store_first(parts, low, std::min(2 * count, kWidth));
    if (2 * count > kWidth) store_first(parts + kWidth, high, 2 * count - kWidth);
  } else {
    store_first(row, pack, count);
  }
}

template <class T, class Body>
LINWISE_INLINE void for_each_entry(Matrix<T> a, Body body) {
  if (a.prefers_columns()) a = a.t();
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.cols; ++j) body(a(i, j));
  }
}

// A run is evenly spaced entries of each matrix, as the columns of one.
template <class T, class Body>
LINWISE_INLINE void for_each_run(const Laneful<T>& matrices, Body body) {
  Matrix<T> lines = matrices.first.prefers_columns() ? matrices.first.t() : matrices.first;
  if (lines.row_stride == lines.cols * lines.col_stride) lines.cols *= std::exchange(lines.rows, 1);
  for (Index i = 0; i < lines.rows; ++i) {
    body(Matrix<T>{lines.at(i, 0), lines.cols, matrices.count, lines.col_stride, matrices.step},
         i * lines.cols);
  }
}

// Shorter columns would leave most of a square empty.
template <class T>
bool suits_squares(Matrix<T> run) {
  return run.has_contiguous_columns() && 4 * kParts<T> * run.rows > kPackLanes<T>;
}

template <class T>
void gather_entries(Matrix<T> run, Pack<T>* packs) {
  Index offsets[kPackLanes<T>];
  for (Index k = 0; k < kPackLanes<T>; ++k)
    offsets[k] = std::min(k, run.cols - 1) * run.col_stride * kParts<T>;
  Reals<T>* to = reinterpret_cast<Reals<T>*>(packs);
  for (Index i = 0; i < run.rows; ++i) {
    for (Index part = 0; part < kParts<T>; ++part) {
      const auto* const first = reinterpret_cast<const Real<T>*>(run.at(i, 0)) + part;
      *to++ = [&]<Index... Lane>(std::integer_sequence<Index, Lane...>) {
        return Reals<T>{first[offsets[Lane]]...};
      }(std::make_integer_sequence<Index, kPackLanes<T>>{});
    }
  }
}

template <class T>
void scatter_entries(const Pack<T>* packs, Matrix<T> target) {
  for (Index k = 0; k < target.cols; ++k) {
    for (Index i = 0; i < target.rows; ++i) target(i, k) = lane_of(packs[i], k);
  }
}

}  // namespace

template <class T>
void Laneful<T>::gather(Pack<T>* packs) const {
  if (count == 1 || step == 0) {
    return for_each_entry(first, [&](const T& entry) { *packs++ = splat(entry); });
  }
  for_each_run(*this, [&](Matrix<T> run, Index start) {
    if (step == 1 && count == kPackLanes<T>) return interleave(run, packs + start);
    if (!suits_squares(run)) return gather_entries(run, packs + start);
    gather_columns(as_real_columns(run), reinterpret_cast<Reals<T>*>(packs + start));
  });
}

template <class T>
void Laneful<T>::scatter(const Pack<T>* packs) const {
  if (count == 1) return for_each_entry(first, [&](T& entry) { entry = lane_of(*packs++, 0); });
  for_each_run(*this, [&](Matrix<T> run, Index start) {
    step == 1 || suits_squares(run) ? deinterleave(packs + start, run)
                                    : scatter_entries(packs + start, run);
  });
}

template <class T>
void interleave(Matrix<T> source, Pack<T>* packs) {
  if (source.has_contiguous_rows()) {
    for (Index i = 0; i < source.rows; ++i) packs[i] = load_row(source.at(i, 0), source.cols);
  } else if (source.has_contiguous_columns()) {
    gather_columns(as_real_columns(source), reinterpret_cast<Reals<T>*>(packs));
  } else {
    gather_entries(source, packs);
  }
}

template <class T>
void deinterleave(const Pack<T>* packs, Matrix<T> target) {
  if (target.rows == 0) return;
  if (target.has_contiguous_rows()) {
    for (Index i = 0; i < target.rows; ++i) store_row(target.at(i, 0), packs[i], target.cols);
  } else if (target.has_contiguous_columns()) {
    scatter_columns(reinterpret_cast<const Reals<T>*>(packs), as_real_columns(target));
  } else {
    scatter_entries(packs, target);
  }
}

#define INSTANTIATE(T)                           \
  template struct Laneful<T>;                    \
  template void interleave(Matrix<T>, Pack<T>*); \
  template void deinterleave(const Pack<T>*, Matrix<T>);
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
