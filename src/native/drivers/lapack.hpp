// BLAS and LAPACK on strided views. A row-major view is passed as the transpose of a
// column-major one, so only views with no contiguous direction are copied.
#pragma once

#include <climits>
#include <cstdint>
#include <utility>

#include "kernels/copy.hpp"
#include "kernels/lu.hpp"

namespace linwise::lapack {

// An argument of either width. The library reads and writes only the half that is its own.
struct Integer {
  explicit Integer(Index value = 0) : narrow(static_cast<std::int32_t>(value)), wide(value) {}
  Index value(const Lapack& library) const { return library.is_wide ? wide : narrow; }

  std::int32_t narrow;
  std::int64_t wide;
};

template <class Argument>
auto held(Argument argument) {
  if constexpr (std::is_same_v<Argument, Index> || std::is_same_v<Argument, int>) {
    return Integer(argument);
  } else {
    return argument;
  }
}

template <class Argument>
void* address(const Lapack& library, Argument& argument) {
  if constexpr (std::is_same_v<Argument, Integer>) {
    return library.is_wide ? static_cast<void*>(&argument.wide) : &argument.narrow;
  } else if constexpr (std::is_same_v<Argument, Integer*>) {
    return address(library, *argument);
  } else if constexpr (std::is_pointer_v<Argument>) {
    return argument;
  } else {
    return &argument;
  }
}

// Fortran takes every argument by address.
template <class... Arguments>
void call(const Lapack& library, Routine routine, Arguments... arguments) {
  [&](auto... values) {
    using Function = void (*)(decltype(address(library, values))...);
    reinterpret_cast<Function>(library.routines[routine])(address(library, values)...);
  }(held(arguments)...);
}

// A workspace's size, as a query reports it. In single precision it may have been rounded down.
template <class T>
Index size_from(T reported) {
  return static_cast<Index>(std::real(reported) * (1 + 1e-6)) + 1;
}

// Calls routine(work, size), first to ask for the size. False if that overflows 32 bits.
template <class T, class Routine>
bool with_workspace(Routine routine) {
  T reported = 1;
  routine(&reported, Index{-1});
  const Index size = size_from(reported);
  if (size < 1 || size > INT_MAX) return false;
  routine(Scratch<T>(size).data(), size);
  return true;
}

template <class T>
bool is_column_major(Matrix<T> a) {
  return a.has_contiguous_columns() &&
         (a.cols == 1 || (a.col_stride >= a.rows && a.col_stride <= INT_MAX / a.cols));
}

// A matrix as BLAS is told about it: column-major storage, perhaps of the transpose.
template <class T>
class Stored {
 public:
  explicit Stored(Matrix<T> a) : copy_(is_column_major(a) || is_column_major(a.t()), a) {
    transposed = !is_column_major(copy_.view);
    storage = transposed ? copy_.view.t() : copy_.view;
  }

  T* data() const { return storage.data; }
  Index leading() const { return storage.cols == 1 ? storage.rows : storage.col_stride; }
  char trans(bool flip = false) const { return transposed != flip ? 'T' : 'N'; }
  char uplo(bool lower) const { return lower != transposed ? 'L' : 'U'; }

  bool transposed;
  Matrix<T> storage;

 private:
  CopyUnless<T> copy_;
};

// c = a b, for a row-major c.
template <class T>
void multiply(const Lapack& library, Matrix<T> c, Matrix<T> a, Matrix<T> b) {
  if (library.preferred == kGemv) {
    if (c.cols > 1) c = c.t(), a = std::exchange(b, a.t()).t();
    const Stored matrix(a);
    const CopyUnless vector(b.has_contiguous_columns(), b);
    return call(library, kGemv, matrix.trans(), matrix.storage.rows, matrix.storage.cols, T{1},
                matrix.data(), matrix.leading(), vector.view.data, 1, T{0}, c.data, 1);
  }
  const Stored left(b.t()), right(a.t());
  call(library, kGemm, left.trans(), right.trans(), c.cols, c.rows, a.cols, T{1}, left.data(),
       left.leading(), right.data(), right.leading(), T{0}, c.data, c.cols);
}

// The lower triangle of c = a a^T, for a row-major c.
template <class T>
void multiply_by_own_transpose(const Lapack& library, Matrix<T> c, Matrix<T> a) {
  const Stored matrix(a);
  call(library, kSyrk, 'U', matrix.trans(), a.rows, a.cols, T{1}, matrix.data(), matrix.leading(),
       T{0}, c.data, c.cols);
}

// x is ours: row-major or column-major.
template <class T>
void substitute(const Lapack& library, Triangle<T> triangle, Matrix<T> x) {
  const Stored a(triangle.matrix), b(x);
  const char uplo = a.uplo(triangle.lower), diag = triangle.unit_diagonal ? 'U' : 'N';
  const Index n = x.rows;
  if (library.preferred == kTrtrs) {
    Integer info;
    call(library, kTrtrs, uplo, a.trans(), diag, n, x.cols, a.data(), a.leading(), x.data,
         b.leading(), &info);
  } else if (library.preferred == kTrsv || (library.preferred != kTrsm && x.cols == 1)) {
    for (Index j = 0; j < x.cols; ++j) {
      call(library, kTrsv, uplo, a.trans(), diag, n, a.data(), a.leading(), x.at(0, j),
           x.row_stride);
    }
  } else {
    call(library, kTrsm, b.transposed ? 'R' : 'L', uplo, a.trans(b.transposed), diag,
         b.storage.rows, b.storage.cols, T{1}, a.data(), a.leading(), x.data, b.leading());
  }
}

// Runs potrf or potri on the lower triangle. For a row-major matrix LAPACK sees the upper triangle
// of the conjugate, and its answer read by rows is the one we want.
template <class T>
bool on_lower_triangle(const Lapack& library, Routine routine, Matrix<T> matrix) {
  const Stored a(matrix);
  Integer info;
  call(library, routine, a.uplo(true), matrix.rows, a.data(), a.leading(), &info);
  return info.value(library) == 0;
}

template <class T>
void lu(const Lapack& library, Matrix<T> a, Pivot* pivots) {
  Integer info;
  const Index rank = std::min(a.rows, a.cols);
  const auto factor = [&](auto* from_one) {
    call(library, kGetrf, a.rows, a.cols, a.data, Stored(a).leading(), from_one, &info);
    for (Index i = 0; i < rank; ++i) pivots[i] = static_cast<Pivot>(from_one[i] - 1);
  };
  library.is_wide ? factor(Scratch<std::int64_t>(rank).data()) : factor(pivots);
}

}  // namespace linwise::lapack
