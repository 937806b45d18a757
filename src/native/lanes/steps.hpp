// The textbook steps, on one matrix in each lane. Branches on data become selections, so each
// matrix gets the arithmetic that it would get alone, and the textbook's bounds: Higham,
// theorems 8.5 (substitution), 9.3 (LU) and 10.3 (Cholesky), with one more rounding for each
// reciprocal.
#pragma once

#include <optional>

#include "kernels/lost_pivot.hpp"
#include "lanes/group.hpp"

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

template <class P>
LINWISE_INLINE bool all_finite(const P* values, Index count) {
  FiniteCheck<decltype(real_part(*values))> check;
  for (Index i = 0; i < count; ++i) {
    check.add(real_part(values[i]));
    if constexpr (!Vector<P>) check.add(imaginary_part(values[i]));
  }
  return check.passed();
}

template <class T, class Size>
LINWISE_INLINE bool all_finite(Square<T, Size>& a) {
  return all_finite(a.data(), a.n * a.n);
}

// Not finite in any lane whose matrix is not.
template <class T, class Size>
LINWISE_INLINE Reals<T> one_norm(Square<T, Size>& a) {
  Reals<T> norm{}, poison{};
  for (Index j = 0; j < a.n; ++j) {
    Reals<T> total = modulus_ceiling(a(0, j));
    for (Index i = 1; i < a.n; ++i) total += modulus_ceiling(a(i, j));
    norm = larger(total, norm);
    poison += total * 0;
  }
  return norm + poison;
}

template <class T, class Size>
LINWISE_INLINE void mirror_lower(Square<T, Size>& a, bool conjugated) {
  for (Index i = 0; i < a.n; ++i) {
    for (Index j = 0; j < i; ++j) a(j, i) = conjugated ? conjugate(a(i, j)) : a(i, j);
    if (conjugated) a(i, i) = pack_of<T>(real_part(a(i, i)));
  }
}

template <class P>
LINWISE_INLINE void conjugate_if(bool is_wanted, P* values, Index count) {
  for (Index i = 0; !Vector<P> && is_wanted && i < count; ++i) values[i] = conjugate(values[i]);
}

template <class T, class Size>
LINWISE_INLINE Lanewise<T> lower_triangular_lanes(Square<T, Size>& a) {
  auto triangular = is_zero(a(0, a.n - 1));
  if (!any(triangular)) return triangular;
  for_each_pair(a.n, [&](Index i, Index j) { triangular &= is_zero(a(j, i)); });
  return triangular;
}

template <class Size, class Entry, class P>
LINWISE_INLINE void substitute_forward(Size n, Entry lower, bool unit, P* x) {
  repeat(n, 0, n, [&](Index i) {
    P rest = x[i];
    repeat(n, 0, i, [&](Index j) { rest = minus_product(rest, lower(i, j), x[j]); });
    x[i] = unit ? rest : rest / lower(i, i);
  });
}

template <class Size, class Entry, class P>
LINWISE_INLINE void substitute_backward(Size n, Entry upper, bool unit, P* x) {
  repeat(n, 0, n, [&](Index done) {
    const Index i = n - 1 - done;
    P rest = x[i];
    repeat(n, 0, done, [&](Index step) {
      rest = minus_product(rest, upper(i, n - 1 - step), x[n - 1 - step]);
    });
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
        LINWISE_UNROLL for (Index i = 0; i < 4; ++i) rest[i] =
            minus_product(rest[i], a(first + i, k), a(k, j));
      }
      LINWISE_UNROLL for (Index i = 0; i < 4; ++i) a(first + i, j) = rest[i];
    }
  }
  repeat(n, first, n, [&](Index i) {
    auto rest = a(i, j);
    repeat(n, 0, depth, [&](Index k) { rest = minus_product(rest, a(i, k), a(k, j)); });
    a(i, j) = rest;
  });
}

// Reads the lower triangle and leaves L there. The upper one holds the unscaled columns meanwhile,
// so each step waits for one division and no square root. `suspects` are the lanes that fail the
// screen of lost_pivot.hpp.
template <class T, class Size>
LINWISE_INLINE bool cholesky(Square<T, Size>& a, Lanewise<T>& suspects) {
  using Limits = std::numeric_limits<Real<T>>;
  const Size n = a.n;
  Lanewise<T> failed{};
  repeat(n, 0, n, [&](Index j) {
    const Reals<T> given = real_part(a(j, j));
    reduce_column(n, a, j, j, j);
    const Reals<T> pivot = real_part(a(j, j)), scale = 1 / pivot;
    if (j > 0) suspects |= pivot * kMostCancellation<T> < given;
    failed |= ~((pivot >= Limits::min()) & (pivot <= Limits::max()));
    a(j, j) = pack_of<T>(square_root(pivot));
    repeat(n, j + 1, n, [&](Index i) { a(j, i) = conjugate(a(i, j)), a(i, j) = a(i, j) * scale; });
  });
  repeat(n, 1, n, [&](Index i) {
    repeat(n, 0, i, [&](Index j) { a(i, j) = a(i, j) * real_part(a(j, j)), a(j, i) = Pack<T>{}; });
  });
  return !any(failed);
}

// Exchanges row k with the row that each lane names.
template <class T, class Size>
LINWISE_INLINE void exchange_rows(Square<T, Size>& a, Index k, Reals<T> row) {
  const auto exchange_with = [&](Index i) {
    const auto chosen = row == Real<T>(i);
    repeat(a.n, 0, a.n, [&](Index j) { swap_where(chosen, a(k, j), a(i, j)); });
  };
  if (a.n - k - 1 <= kPackLanes<T>) return repeat(a.n, k + 1, a.n, exchange_with);
  // With fewer lanes than rows it is cheaper to visit each lane's choice, and no other row.
  for (Index lane = 0; lane < kPackLanes<T>; ++lane) {
    const auto chosen = lane_numbers<Real<T>>() == Real<T>(lane);
    const Index i = static_cast<Index>(row[lane]);
    repeat(a.n, 0, a.n, [&](Index j) { swap_where(chosen, a(k, j), a(i, j)); });
  }
}

// Crout's LU with partial pivoting, except in the lanes of `keep_order`. Pivots are row numbers
// stored as reals. A zero pivot stays on the diagonal and the elimination goes on.
template <class T, class Size>
LINWISE_INLINE void lu(Square<T, Size>& a, Reals<T>* pivots,
                       Lanewise<T> keep_order = Lanewise<T>{}) {
  const Size n = a.n;
  repeat(n, 0, n, [&](Index k) {
    reduce_column(n, a, k, k, k);
    Reals<T> best =
        keep_order ? splat(std::numeric_limits<Real<T>>::infinity()) : modulus_ceiling(a(k, k));
    Reals<T> row = splat(Real<T>(k));
    repeat(n, k + 1, n, [&](Index i) {
      const Reals<T> size = modulus_ceiling(a(i, k));
      row = size > best ? splat(Real<T>(i)) : row;
      best = larger(size, best);
    });
    pivots[k] = row;
    // For so few rows, exchanging costs less than a mispredicted branch.
    if (n <= 4 || any(row != Real<T>(k))) exchange_rows(a, k, row);
    const Pack<T> scale = select(is_zero(a(k, k)), Pack<T>{}, reciprocal(a(k, k)));
    repeat(n, k + 1, n, [&](Index i) { a(i, k) = a(i, k) * scale; });
    reduce_column(n, transposed(a), k + 1, k, k);
  });
}

// Makes LU's exchanges on x, or takes them back. `lu` never exchanges with an earlier row; a
// caller's pivots may.
template <class Size, Vector V, class P>
LINWISE_INLINE void exchange(Size n, const V* pivots, bool undo, bool any_row, P* x) {
  repeat(n, 0, n, [&](Index step) {
    const Index k = undo ? n - 1 - step : step;
    const P old = x[k];
    P fresh = old;
    repeat(n, any_row ? 0 : k + 1, n, [&](Index i) {
      const auto chosen = pivots[k] == Element<V>(i);
      fresh = select(chosen, x[i], fresh);
      x[i] = select(chosen, old, x[i]);
    });
    x[k] = fresh;
  });
}

template <class T, class Size>
LINWISE_INLINE void solve_with_lu(Square<T, Size>& a, const Reals<T>* pivots, bool transpose,
                                  bool any_row, Pack<T>* x) {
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

// Several columns of an operand and of its result, which move in and out together.
template <class T>
class Staged {
 public:
  static constexpr Index kMostCols = 16;

  [[gnu::noinline]] Staged(const Group<T>& group, int b, Index left)
      : source_(columns(group, b, left)),
        target_(columns(group, b + 1, left)),
        memory_(2 * source_.first.rows * source_.first.cols),
        given(source_.view(memory_.data())),
        result(target_.view(memory_.data() + given.rows * given.cols)) {
    source_.gather(given.data);
  }

  void scatter() const { target_.scatter(result.data); }

 private:
  static Laneful<T> columns(const Group<T>& group, int operand, Index left) {
    Laneful<T> matrices = group.matrices(operand);
    matrices.first = matrices.first.col_range(left, kMostCols);
    return matrices;
  }

  const Laneful<T> source_, target_;
  const Scratch<Pack<T>> memory_;

 public:
  const Matrix<Pack<T>> given, result;
};

// Passes each column of operand `b` through solve(x) into the next operand, the result.
template <class T, class Size, class Solve>
LINWISE_INLINE bool solve_columns(const Job& job, const Group<T>& group, int b, Size n,
                                  Solve solve) {
  const Index cols = job.operands[b].cols;
  std::optional<Staged<T>> staged;
  for (Index j = 0; j < cols; ++j) {
    const Index place = j % Staged<T>::kMostCols;
    Column<T, Size> x;
    if (cols == 1) {
      group.gather_column(b, n, x);
    } else {
      if (place == 0) staged.emplace(group, b, j);
      for (Index i = 0; i < n; ++i) x[i] = staged->given(i, place);
    }
    solve(x);
    if (!all_finite(x, n)) return false;
    if (cols == 1) {
      group.scatter_entries(b + 1, n, x);
    } else {
      for (Index i = 0; i < n; ++i) staged->result(i, place) = x[i];
      if (place + 1 == staged->result.cols) staged->scatter();
    }
  }
  return true;
}

}  // namespace linwise::lanes
