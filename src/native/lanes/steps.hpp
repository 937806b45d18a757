// The textbook steps, on one matrix in each lane. Branches on data become selections.
#pragma once

#include "lanes/group.hpp"

namespace linwise::lanes {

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

template <Vector V>
LINWISE_INLINE void swap_where(Mask<V> chosen, V& a, V& b) {
  const V old = a;
  a = chosen ? b : a;
  b = chosen ? old : b;
}

template <class Size, class Entry, Vector V>
LINWISE_INLINE void substitute_forward(Size n, Entry lower, bool unit, V* x) {
  for (Index i = 0; i < n; ++i) {
    V rest = x[i];
    for (Index j = 0; j < i; ++j) rest -= lower(i, j) * x[j];
    x[i] = unit ? rest : rest / lower(i, i);
  }
}

template <class Size, class Entry, Vector V>
LINWISE_INLINE void substitute_backward(Size n, Entry upper, bool unit, V* x) {
  for (Index i = n - 1; i >= 0; --i) {
    V rest = x[i];
    for (Index j = n - 1; j > i; --j) rest -= upper(i, j) * x[j];
    x[i] = unit ? rest : rest / upper(i, i);
  }
}

// Reads the lower triangle and leaves L there. The upper one holds the unscaled columns meanwhile,
// so each step waits for one division and no square root.
template <class T, class Size>
LINWISE_INLINE bool cholesky(Square<T, Size>& a) {
  Mask<Vec<T>> failed{};
  for (Index j = 0; j < a.n; ++j) {
    Vec<T> pivot = a(j, j);
    for (Index k = 0; k < j; ++k) pivot -= a(j, k) * a(k, j);
    failed |= ~((pivot >= std::numeric_limits<T>::min()) & (pivot <= std::numeric_limits<T>::max()));
    const Vec<T> reciprocal = 1 / pivot;
    a(j, j) = square_root(pivot);
    for (Index i = j + 1; i < a.n; ++i) {
      Vec<T> rest = a(i, j);
      for (Index k = 0; k < j; ++k) rest -= a(i, k) * a(k, j);
      a(j, i) = rest;
      a(i, j) = rest * reciprocal;
    }
  }
  for (Index i = 1; i < a.n; ++i) {
    for (Index j = 0; j < i; ++j) a(i, j) *= a(j, j), a(j, i) = Vec<T>{};
  }
  return !any(failed);
}

// LU with partial pivoting, except in the lanes of `keep_order`. Pivots are row numbers stored as
// T. A zero pivot stays on the diagonal and the elimination goes on.
template <class T, class Size>
LINWISE_INLINE void lu(Square<T, Size>& a, Vec<T>* pivots, Mask<Vec<T>> keep_order = Mask<Vec<T>>{}) {
  const Size n = a.n;
  for (Index k = 0; k + 1 < n; ++k) {
    Vec<T> best = keep_order ? splat(std::numeric_limits<T>::infinity()) : magnitude(a(k, k));
    Vec<T> row = splat(T(k));
    for (Index i = k + 1; i < n; ++i) {
      const Vec<T> size = magnitude(a(i, k));
      row = size > best ? splat(T(i)) : row;
      best = larger(size, best);
    }
    pivots[k] = row;
    const auto exchange_with = [&](Index i) {
      const auto chosen = row == T(i);
      for (Index j = 0; j < n; ++j) swap_where(chosen, a(k, j), a(i, j));
    };
    if (n - k - 1 <= kLanes<T>) {
      for (Index i = k + 1; i < n; ++i) exchange_with(i);
    } else {
      // Visits only the rows that some lane chose, each once.
      for (Vec<T> left = row; any(left > T(k));) {
        const Vec<T> next = largest(left);
        exchange_with(static_cast<Index>(next[0]));
        left = left == next ? Vec<T>{} : left;
      }
    }
    const Vec<T> reciprocal = a(k, k) == 0 ? Vec<T>{} : 1 / a(k, k);
    for (Index i = k + 1; i < n; ++i) {
      const Vec<T> multiplier = a(i, k) *= reciprocal;
      for (Index j = k + 1; j < n; ++j) a(i, j) -= multiplier * a(k, j);
    }
  }
  pivots[n - 1] = splat(T(n - 1));
}

// Makes LU's exchanges on x, or takes them back. `lu` never exchanges with an earlier row; a
// caller's pivots may.
template <class Size, Vector V>
LINWISE_INLINE void exchange(Size n, const V* pivots, bool undo, bool any_row, V* x) {
  for (Index step = 0; step < n; ++step) {
    const Index k = undo ? n - 1 - step : step;
    const V old = x[k];
    V fresh = old;
    for (Index i = any_row ? 0 : k + 1; i < n; ++i) {
      const auto chosen = pivots[k] == Element<V>(i);
      fresh = chosen ? x[i] : fresh;
      x[i] = chosen ? old : x[i];
    }
    x[k] = fresh;
  }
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
    Column<T, Size> x;
    group.gather_column(b, j, n, x);
    solve(x);
    if (!all_finite(x, n)) return false;
    group.scatter_column(b + 1, j, n, x);
  }
  return true;
}

}  // namespace linwise::lanes
