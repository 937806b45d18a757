// `solve` and `inv`, which share their reading of `assume_a` and their care about conditioning.
#include "kernel_list.hpp"
#include "kernels/condition.hpp"
#include "lanes/steps.hpp"

namespace linwise {

using namespace lanes;

namespace {

// Lower-triangular lanes are not pivoted, so their zeros stay exact, as SciPy's do.
template <class T, class Size>
Mask<Vec<T>> lower_triangular_lanes(Square<T, Size>& a) {
  auto triangular = a(0, a.n - 1) == 0;
  if (!any(triangular)) return triangular;
  for (Index i = 0; i < a.n; ++i) {
    for (Index j = i + 1; j < a.n; ++j) triangular &= a(i, j) == 0;
  }
  return triangular;
}

template <class T, class Size>
[[gnu::noinline]] bool gather_symmetric(const Flags& flags, const Group<T>& group,
                                        Square<T, Size>& a) {
  group.gather(0, a, !flags.lower);
  if (flags.check_finite && !all_finite(a)) return false;
  mirror_lower(a);
  if (flags.assume != Assume::kPositive) return true;
  Square<T, Size> trial(a.n);
  std::copy_n(a.data(), a.n * a.n, trial.data());
  return lanes::cholesky(trial);
}

// Sets `limit` to the largest 1-norm that the inverse may have.
template <class T, class Size>
bool factor(const Flags& flags, const Group<T>& group, Square<T, Size>& a, Vec<T>* pivots,
            Vec<T>& limit) {
  if (flags.assume == Assume::kNothing || flags.assume == Assume::kGeneral) {
    group.gather(0, a, flags.transpose);
  } else if (!gather_symmetric(flags, group, a)) {
    return false;
  }
  limit = kConditionLimit<T> / one_norm(a);
  lanes::lu(a, pivots, lower_triangular_lanes(a));
  // An overflow on the diagonal would otherwise hide as a zero in the answer.
  FiniteCheck<Vec<T>> check;
  for (Index i = 0; i < a.n; ++i) check.add(a(i, i));
  return check.passed();
}

template <class T, class Size>
[[gnu::noinline]] bool estimate_is_below(Vec<T> limit, Square<T, Size>& a, const Vec<T>* pivots) {
  Column<T, Size> probe;
  return inverse_norm_is_below<T>(limit, a.n, probe, [&](Vec<T>* x, bool adjoint) {
    solve_with_lu(a, pivots, adjoint, false, x);
  });
}

template <class T, class Size>
bool bound_is_below(Vec<T> limit, Square<T, Size>& a) {
  Column<T, Size> weights;
  for (Index i = 0; i < a.n; ++i) weights[i] = splat(T{1});
  bound_inverse(a.n, as_is(a), false, false, weights);
  bound_inverse(a.n, as_is(a), true, true, weights);
  auto below = limit > 0;
  for (Index i = 0; i < a.n; ++i) below &= weights[i] < limit;
  return all(below);
}

}  // namespace

bool solve_lanes(const Job& job) {
  return for_each_group(job, [&]<class T, class Size>(const Group<T>& group, Square<T, Size>& a) {
    Column<T, Size> pivots;
    Vec<T> limit;
    return factor(job.flags, group, a, pivots, limit) &&
           solve_columns(job, group, 1, a.n,
                         [&](Vec<T>* x) { solve_with_lu(a, pivots, false, false, x); }) &&
           (bound_is_below(limit, a) || estimate_is_below(limit, a, pivots));
  });
}

bool inv_lanes(const Job& job) {
  const auto body = [&]<class T, class Size>(const Group<T>& group, Square<T, Size>& a) {
    const Size n = a.n;
    Column<T, Size> pivots, order;
    Vec<T> limit;
    if (!factor(job.flags, group, a, pivots, limit)) return false;
    for (Index i = 0; i < n; ++i) order[i] = splat(T(i));
    exchange(n, pivots, false, false, order);
    // Row by row, so that the columns' chains of dependent operations overlap.
    Square<T, Size> x(n);
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j < n; ++j) {
        Vec<T> rest = order[i] == T(j) ? splat(T{1}) : Vec<T>{};
        for (Index k = 0; k < i; ++k) rest -= a(i, k) * x(k, j);
        x(i, j) = rest;
      }
    }
    for (Index i = n - 1; i >= 0; --i) {
      const Vec<T> reciprocal = 1 / a(i, i);
      for (Index j = 0; j < n; ++j) {
        Vec<T> rest = x(i, j);
        for (Index k = n - 1; k > i; --k) rest -= a(i, k) * x(k, j);
        x(i, j) = rest * reciprocal;
      }
    }
    if (!all(one_norm(x) < limit)) return false;
    group.scatter(1, x);
    return true;
  };
  return for_each_group<4>(job, body);
}

}  // namespace linwise
