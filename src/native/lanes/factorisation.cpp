// The ops that return factors, or the determinant read off them.
#include "kernel_list.hpp"
#include "kernels/condition.hpp"
#include "kernels/determinant.hpp"
#include "kernels/lu.hpp"
#include "lanes/steps.hpp"

namespace linwise {

using namespace lanes;

bool cholesky_lanes(const Job& job) {
  return for_each_group(job, [&]<class T, class Size>(const Group<T>& group, Square<T, Size>& a) {
    group.gather(0, a, !job.flags.lower);
    if ((job.flags.check_finite && !all_finite(a)) || !lanes::cholesky(a)) return false;
    group.scatter(1, a, !job.flags.lower);
    return true;
  });
}

bool lu_factor_lanes(const Job& job) {
  const auto body = [&]<class T, class Size>(const Group<T>& group, Square<T, Size>& a) {
    Column<T, Size> pivots;
    group.gather(0, a);
    lanes::lu(a, pivots);
    if (is_lone_and_singular<T>(job, a.n, [&](Index i) { return a(i, i)[0]; })) return false;
    Mask<Vec<T>> singular{};
    for (Index i = 0; i < a.n; ++i) singular |= a(i, i) == 0;
    if (any(singular) || !all_finite(a)) return false;
    group.scatter(1, a);
    for (Index lane = 0; lane < group.count; ++lane) {
      Pivot* rows = matrix_of<Pivot>(job, 2, group.first + lane).data;
      for (Index i = 0; i < a.n; ++i) rows[i] = static_cast<Pivot>(pivots[i][lane]);
    }
    return true;
  };
  return for_each_group<4>(job, body);
}

bool det_lanes(const Job& job) {
  const auto body = [&]<class T, class Size>(const Group<T>& group, Square<T, Size>& a) {
    Column<T, Size> pivots, diagonal;
    group.gather(0, a);
    // No product is skipped, so an entry that is not finite always reaches the diagonal.
    lanes::lu(a, pivots);
    if (is_lone_and_singular<T>(job, a.n, [&](Index i) { return a(i, i)[0]; })) return false;
    Vec<T> product = splat(T{1});
    Mask<Vec<T>> underflowed{};
    for (Index i = 0; i < a.n; ++i) {
      diagonal[i] = pivots[i] == T(i) ? a(i, i) : -a(i, i);
      product *= diagonal[i];
      underflowed |= magnitude(product) < std::numeric_limits<T>::min();
    }
    const bool wants_logarithm = job.operand_count == 3;
    if (!wants_logarithm && !any(underflowed) && all_finite(&product, 1)) {
      if constexpr (std::is_same_v<T, double>) {
        group.scatter_column(1, 0, Fixed<1>{}, &product);
      } else {
        for (Index lane = 0; lane < group.count; ++lane) {
          matrix_of<double>(job, 1, group.first + lane)(0, 0) = product[lane];
        }
      }
      return true;
    }
    for (Index lane = 0; lane < group.count; ++lane) {
      Determinant<T> determinant;
      for (Index i = 0; i < a.n; ++i) determinant.multiply(diagonal[i][lane]);
      if (!determinant.write(job, group.first + lane)) return false;
    }
    return true;
  };
  return for_each_group<4>(job, body);
}

}  // namespace linwise
