// Every kernel that Python can ask for. Plain names work through a stack one matrix at a time,
// with our arithmetic or LAPACK's; `_lanes` kernels put one real matrix in each vector lane.
#pragma once

#include "job.hpp"

// clang-format off
#define LINWISE_FOR_KERNELS(apply)                        \
  apply(solve_triangular) apply(solve_triangular_lanes)   \
  apply(matmul)           apply(matmul_small)             \
  apply(cholesky)         apply(cholesky_lanes)           \
  apply(cho_solve)        apply(cho_solve_lanes)          \
  apply(lu_factor)        apply(lu_factor_lanes)          \
  apply(lu_solve)         apply(lu_solve_lanes)           \
  apply(solve)            apply(solve_lanes)              \
  apply(inv)              apply(inv_lanes)                \
  apply(det)              apply(det_lanes)                \
  apply(eigh)             apply(eigh_lanes)
// clang-format on

namespace linwise {

#define LINWISE_DECLARE(name) bool name(const Job& job);
LINWISE_FOR_KERNELS(LINWISE_DECLARE)
#undef LINWISE_DECLARE

}  // namespace linwise
