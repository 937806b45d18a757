// `solve` and `inv`, which share their reading of `assume_a` and their care about conditioning.
#include "kernels/condition.hpp"
#include "lanes/steps.hpp"
#include "task_options.hpp"

namespace linwise {

using namespace lanes;

namespace {

template <class T, class Size>
[[gnu::noinline]] bool gather_symmetric(const StructureOptions& options, const Group<T>& group,
                                        Square<T, Size>& a) {
  group.gather(0, a, !options.lower);
  if (options.check_finite && !all_finite(a)) return false;
  mirror_lower(a);
  return true;
}

template <class T, class Size>
Mask<Vec<T>> symmetric_lanes(Square<T, Size>& a) {
  auto symmetric = a(a.n - 1, 0) == a(0, a.n - 1);
  if (!any(symmetric)) return symmetric;
  for_each_pair(a.n, [&](Index i, Index j) { symmetric &= a(i, j) == a(j, i); });
  return symmetric;
}

template <class T, class Size>
Mask<Vec<T>> with_positive_diagonal(Square<T, Size>& a, Mask<Vec<T>> lanes) {
  for (Index i = 0; i < a.n; ++i) lanes &= a(i, i) > 0;
  return lanes;
}

template <class T>
struct Findings {
  Vec<T> limit;  // The largest 1-norm that the inverse may have.
  Mask<Vec<T>> symmetric;
};

// Two kinds of lane are not pivoted: lower triangles, whose zeros then stay exact, and positive
// definite matrices, which then have Cholesky's indifference to scaling. SciPy does likewise.
template <class T, class Size>
bool factor(const StructureOptions& options, const Group<T>& group, Square<T, Size>& a,
            Vec<T>* pivots, Findings<T>& found) {
  for (Mask<Vec<T>> indefinite{};;) {
    if (options.assume == Assume::kNothing || options.assume == Assume::kGeneral) {
      group.gather(0, a);
    } else if (!gather_symmetric(options, group, a)) {
      return false;
    }
    found = {kConditionLimit<T> / one_norm(a), symmetric_lanes(a)};
    auto hopeful = found.symmetric & ~indefinite;
    if (any(hopeful)) hopeful = with_positive_diagonal(a, hopeful);
    if (options.assume == Assume::kPositive && !all(hopeful)) return false;
    lanes::lu(a, pivots, hopeful | lower_triangular_lanes(a));
    if (!any(hopeful)) break;
    const auto failed = hopeful & ~with_positive_diagonal(a, hopeful);
    if (!any(failed)) break;
    indefinite |= failed;
  }
  // An overflow on the diagonal would otherwise hide as a zero in the answer.
  FiniteCheck<Vec<T>> check;
  for (Index i = 0; i < a.n; ++i) check.add(a(i, i));
  return check.passed();
}

// One copy of the code serves the rarer paths.
template <class T, class Size>
[[gnu::noinline]] void apply_inverse(Square<T, Size>& a, const Vec<T>* pivots, bool transpose,
                                     Vec<T>* x) {
  solve_with_lu(a, pivots, transpose, false, x);
}

template <class T, class Size>
[[gnu::noinline]] bool estimate_is_below(Vec<T> limit, Square<T, Size>& a, const Vec<T>* pivots) {
  Column<T, Size> probe;
  return inverse_norm_is_below<T>(
      limit, a.n, probe, [&](Vec<T>* x, bool adjoint) { apply_inverse(a, pivots, adjoint, x); });
}

template <class T, class Size>
void symmetrise(Square<T, Size>& x, Mask<Vec<T>> lanes) {
  for_each_pair(x.n, [&](Index i, Index j) {
    const Vec<T> mean = x(i, j) / 2 + x(j, i) / 2;
    x(i, j) = lanes ? mean : x(i, j);
    x(j, i) = lanes ? mean : x(j, i);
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

void solve_lanes(const Job& job, const SolveOptions& options) {
  for_each_group(job, [&]<class T, class Size>(const Group<T>& group, Square<T, Size>& a) {
    Column<T, Size> pivots;
    Findings<T> found;
    const auto solve = [&](Vec<T>* x) {
      if (!options.transpose) return solve_with_lu(a, pivots, false, false, x);
      // Handing out x's own address would keep it out of registers on the usual path too.
      Column<T, Size> spilled;
      std::copy_n(x, a.n, spilled);
      apply_inverse(a, pivots, true, spilled);
      std::copy_n(spilled, a.n, x);
    };
    return factor(options, group, a, pivots, found) && solve_columns(job, group, 1, a.n, solve) &&
           (bound_is_below(found.limit, a) || estimate_is_below(found.limit, a, pivots));
  });
}

void inv_lanes(const Job& job, const StructureOptions& options) {
  const auto body = [&]<class T, class Size>(const Group<T>& group, Square<T, Size>& a) {
    const Size n = a.n;
    Column<T, Size> pivots, order;
    Findings<T> found;
    if (!factor(options, group, a, pivots, found)) return false;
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
    if (!all(one_norm(x) < found.limit)) return false;
    if (any(found.symmetric)) symmetrise(x, found.symmetric);
    group.scatter(1, x);
    return true;
  };
  for_each_group<4>(job, body);
}

const Export<solve_lanes> exported_solve_lanes("solve_lanes", takes_groups<>);
const Export<inv_lanes> exported_inv_lanes("inv_lanes", takes_groups<>);

}  // namespace
}  // namespace linwise
