// LAPACK's singular value decomposition.
#pragma once

#include "drivers/engine.hpp"
#include "kernels/svd.hpp"
#include "task_options.hpp"

namespace linwise {

// LAPACK's gesdd, for a matrix of any shape. u and vh are column-major and contiguous.
template <class T>
bool svd_by_lapack(const Lapack& library, Matrix<T> a, const Svd<T>& to) {
  const Index m = a.rows, n = a.cols, least = std::min(m, n), most = std::max(m, n);
  const char job = to.u.cols == 0 ? 'N' : to.u.cols == m && to.vh.rows == n ? 'A' : 'S';
  // The sizes that LAPACK documents. A query's own arithmetic may overflow.
  const Index real_size =
      job == 'N' ? 7 * least : least * std::max(5 * least + 7, 2 * (most + least) + 1);
  if (job != 'N' && 5 * least * least + 2 * most * least > INT_MAX) return false;
  const Scratch<T> spare(m * n);
  const auto work = Matrix<T>::by_columns(spare.data(), m, n);
  copy(a, work);
  // The iterations may never return from a matrix that is not finite.
  if (!all_finite(work)) return false;
  const Scratch<Real<T>> real_work(kIsComplex<T> ? real_size : 0);
  const Scratch<std::int64_t> integer_work(8 * least);
  lapack::Integer info;
  const bool has_run = lapack::with_workspace<T>([&](T* space, Index size) {
    const auto call = [&](auto... rest) {
      lapack::call(library, kGesdd, job, m, n, work.data, m, to.values, to.u.data, m, to.vh.data,
                   std::max<Index>(to.vh.rows, 1), space, size, rest..., integer_work.data(),
                   &info);
    };
    kIsComplex<T> ? call(real_work.data()) : call();
  });
  return has_run && info.value(library) == 0 && is_finite(to.values[0]);
}

}  // namespace linwise
