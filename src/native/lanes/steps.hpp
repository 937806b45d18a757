// The textbook steps, on one matrix in each lane. Branches on data become selections, so each
// matrix gets the arithmetic that it would get alone, and the textbook's bounds: Higham,
// theorems 8.5 (substitution), 9.3 (LU) and 10.3 (Cholesky), with one more rounding for each
// reciprocal.
#pragma once

#include "kernels/lost_pivot.hpp"
#include "lanes/group.hpp"
#include "support/pack.hpp"

namespace linwise::lanes {

// A plain loop on a rare path is not unrolled, and its indices would pin the matrix in memory.
template <class Size, class Body>
LINWISE_INLINE void for_each_entry(Size n, Body body) {
  repeat(n, 0, n, [&](Index i) { repeat(n, 0, n, [&](Index j) { body(i, j); }); });
}

// Calls body(i, j) for each entry below the diagonal.
template <class Size, class Body>
LINWISE_INLINE void for_each_pair(Size n, Body body) {
  repeat(n, 1, n, [&](Index i) { repeat(n, 0, i, [&](Index j) { body(i, j); }); });
}

template <Vector V>
LINWISE_INLINE bool all_finite(const V* values, Index count) {
  FiniteCheck<V> check;
  for (Index i = 0; i < count; ++i) check.add(values[i]);
  return check.passed();
}

template <class T, class Size>
LINWISE_INLINE bool all_finite(Square<T, Size>& a) {
  return all_finite(a.data(), a.n * a.n);
}

// Not finite in any lane whose matrix is not.
template <class T, class Size>
LINWISE_INLINE Vec<T> one_norm(Square<T, Size>& a) {
  Vec<T> norm{}, poison{};
  for (Index j = 0; j < a.n; ++j) {
    Vec<T> total = magnitude(a(0, j));
    for (Index i = 1; i < a.n; ++i) total += magnitude(a(i, j));
    norm = larger(total, norm);
    poison += total * 0;
  }
  return norm + poison;
}

template <class T, class Size>
LINWISE_INLINE void mirror_lower(Square<T, Size>& a) {
  for (Index i = 1; i < a.n; ++i) {
    for (Index j = 0; j < i; ++j) a(j, i) = a(i, j);
  }
}

template <class T, class Size>
LINWISE_INLINE Mask<Vec<T>> lower_triangular_lanes(Square<T, Size>& a) {
  auto triangular = a(0, a.n - 1) == 0;
  if (!any(triangular)) return triangular;
  for_each_pair(a.n, [&](Index i, Index j) { triangular &= a(j, i) == 0; });
  return triangular;
}

template <class Size, class Entry, Vector V>
LINWISE_INLINE void substitute_forward(Size n, Entry lower, bool unit, V* x) {
  repeat(n, 0, n, [&](Index i) {
    V rest = x[i];
    repeat(n, 0, i, [&](Index j) { rest -= lower(i, j) * x[j]; });
    x[i] = unit ? rest : rest / lower(i, i);
  });
}

template <class Size, class Entry, Vector V>
LINWISE_INLINE void substitute_backward(Size n, Entry upper, bool unit, V* x) {
  repeat(n, 0, n, [&](Index done) {
    const Index i = n - 1 - done;
    V rest = x[i];
    repeat(n, 0, done, [&](Index step) { rest -= upper(i, n - 1 - step) * x[n - 1 - step]; });
    x[i] = unit ? rest : rest / upper(i, i);
  });
}

// Subtracts from rows [first, n) of column j their first `depth` entries times that column's.
// A size known only at run time takes four rows at once, to have four sums under way.
template <class Size, class Entries>
LINWISE_INLINE void reduce_column(Size n, Entries&& a, Index first, Index j, Index depth) {
  if constexpr (std::is_same_v<Size, Index>) {
    for (; first + 4 <= n; first += 4) {
      std::remove_reference_t<decltype(a(0, 0))> rest[4];
      LINWISE_UNROLL for (Index i = 0; i < 4; ++i) rest[i] = a(first + i, j);
      for (Index k = 0; k < depth; ++k) {
        LINWISE_UNROLL for (Index i = 0; i < 4; ++i) rest[i] -= a(first + i, k) * a(k, j);
      }
      LINWISE_UNROLL for (Index i = 0; i < 4; ++i) a(first + i, j) = rest[i];
    }
  }
  repeat(n, first, n, [&](Index i) {
    auto rest = a(i, j);
    repeat(n, 0, depth, [&](Index k) { rest -= a(i, k) * a(k, j); });
    a(i, j) = rest;
  });
}

// Reads the lower triangle and leaves L there. The upper one holds the unscaled columns meanwhile,
// so each step waits for one division and no square root. `suspects` are the lanes that fail the
// screen of lost_pivot.hpp.
template <class T, class Size>
LINWISE_INLINE bool cholesky(Square<T, Size>& a, Mask<Vec<T>>& suspects) {
  using Limits = std::numeric_limits<T>;
  const Size n = a.n;
  Mask<Vec<T>> failed{};
  repeat(n, 0, n, [&](Index j) {
    const Vec<T> given = a(j, j);
    reduce_column(n, a, j, j, j);
    const Vec<T> pivot = a(j, j), reciprocal = 1 / pivot;
    if (j > 0) suspects |= pivot * kMostCancellation<T> < given;
    failed |= ~((pivot >= Limits::min()) & (pivot <= Limits::max()));
    a(j, j) = square_root(pivot);
    repeat(n, j + 1, n, [&](Index i) { a(j, i) = a(i, j), a(i, j) *= reciprocal; });
  });
  repeat(n, 1, n, [&](Index i) {
    repeat(n, 0, i, [&](Index j) { a(i, j) *= a(j, j), a(j, i) = Vec<T>{}; });
  });
  return !any(failed);
}

// Exchanges row k with the row that each lane names.
template <class T, class Size>
LINWISE_INLINE void exchange_rows(Square<T, Size>& a, Index k, Vec<T> row) {
  const auto exchange_with = [&](Index i) {
    const auto chosen = row == T(i);
    repeat(a.n, 0, a.n, [&](Index j) { swap_where(chosen, a(k, j), a(i, j)); });
  };
  if (a.n - k - 1 <= kLanes<T>) return repeat(a.n, k + 1, a.n, exchange_with);
  // With fewer lanes than rows it is cheaper to visit each lane's choice, and no other row.
  for (Index lane = 0; lane < kLanes<T>; ++lane) {
    const auto chosen = lane_numbers<T>() == T(lane);
    const Index i = static_cast<Index>(row[lane]);
    repeat(a.n, 0, a.n, [&](Index j) { swap_where(chosen, a(k, j), a(i, j)); });
  }
}

// Crout's LU with partial pivoting, except in the lanes of `keep_order`. Pivots are row numbers
// stored as T. A zero pivot stays on the diagonal and the elimination goes on.
template <class T, class Size>
LINWISE_INLINE void lu(Square<T, Size>& a, Vec<T>* pivots,
                       Mask<Vec<T>> keep_order = Mask<Vec<T>>{}) {
  const Size n = a.n;
  repeat(n, 0, n, [&](Index k) {
    reduce_column(n, a, k, k, k);
    Vec<T> best = keep_order ? splat(std::numeric_limits<T>::infinity()) : magnitude(a(k, k));
    Vec<T> row = splat(T(k));
    repeat(n, k + 1, n, [&](Index i) {
      const Vec<T> size = magnitude(a(i, k));
      row = size > best ? splat(T(i)) : row;
      best = larger(size, best);
    });
    pivots[k] = row;
    // For so few rows, exchanging costs less than a mispredicted branch.
    if (n <= 4 || any(row != T(k))) exchange_rows(a, k, row);
    const Vec<T> reciprocal = a(k, k) == 0 ? Vec<T>{} : 1 / a(k, k);
    repeat(n, k + 1, n, [&](Index i) { a(i, k) *= reciprocal; });
    reduce_column(n, transposed(a), k + 1, k, k);
  });
}

// Makes LU's exchanges on x, or takes them back. `lu` never exchanges with an earlier row; a
// caller's pivots may.
template <class Size, Vector V>
LINWISE_INLINE void exchange(Size n, const V* pivots, bool undo, bool any_row, V* x) {
  repeat(n, 0, n, [&](Index step) {
    const Index k = undo ? n - 1 - step : step;
    const V old = x[k];
    V fresh = old;
    repeat(n, any_row ? 0 : k + 1, n, [&](Index i) {
      const auto chosen = pivots[k] == Element<V>(i);
      fresh = chosen ? x[i] : fresh;
      x[i] = chosen ? old : x[i];
    });
    x[k] = fresh;
  });
}

template <class T, class Size>
LINWISE_INLINE void solve_with_lu(Square<T, Size>& a, const Vec<T>* pivots, bool transpose,
                                  bool any_row, Vec<T>* x) {
  if (transpose) {
    substitute_forward(a.n, transposed(a), false, x);
    substitute_backward(a.n, transposed(a), true, x);
    exchange(a.n, pivots, true, any_row, x);
  } else {
    exchange(a.n, pivots, false, any_row, x);
    substitute_forward(a.n, as_is(a), true, x);
    substitute_backward(a.n, as_is(a), false, x);
  }
}

// Passes each column of operand `b` through solve(x) into the next operand, the result.
template <class T, class Size, class Solve>
LINWISE_INLINE bool solve_columns(const Job& job, const Group<T>& group, int b, Size n,
                                  Solve solve) {
  for (Index j = 0; j < job.operands[b].cols; ++j) {
    Column<T, Size> x = {};
    group.gather_column(b, j, n, x);
    solve(x);
    if (!all_finite(x, n)) return false;
    group.scatter_column(b + 1, j, n, x);
  }
  return true;
}

}  // namespace linwise::lanes
