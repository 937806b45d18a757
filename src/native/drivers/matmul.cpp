// Products, with long sums taken pairwise: a depth of k then counts as kLongestSum + log2(k) in the
// bound of kernels/gemm.cpp (Higham, section 4.2).
#include "drivers/engine.hpp"
#include "task_options.hpp"

namespace linwise {
namespace {

// A running sum loses digits in proportion to its length, and in float32 stops growing at 2^24.
// Longer ones are halved until they are this short, so the error grows with the logarithm.
// tasks/long_sums.py agrees.
constexpr Index kLongestSum = 4096;

// Each halving needs room for another result. Large square ones go without: their kernels already
// sum in blocks, as BLAS does.
template <class T>
bool is_cheap_to_repeat(Matrix<T> c) {
  return std::min(c.rows, c.cols) <= 16 || c.rows * c.cols <= 1 << 16;
}

// c is dense.
template <class T>
void multiply_pairwise(const Engine<T>& engine, Matrix<T> c, Matrix<T> a, Matrix<T> b) {
  const Index depth = a.cols;
  if (depth <= kLongestSum || !is_cheap_to_repeat(c)) {
    return engine.library ? lapack::multiply(*engine.library, c, a, b)
                          : multiply<T>({c, a, b, Update::kAssign}, engine.tuning);
  }
  const Index half = split_point(depth, 64), size = c.rows * c.cols;
  multiply_pairwise(engine, c, a.col_range(0, half), b.row_range(0, half));
  const Scratch<T> rest(size);
  multiply_pairwise(engine, {rest.data(), c.rows, c.cols, c.row_stride, c.col_stride},
                    a.col_range(half, depth), b.row_range(half, depth));
  for (Index e = 0; e < size; ++e) c.data[e] += rest[e];
}

template <class T>
bool are_equal(Matrix<T> a, Matrix<T> b, bool conjugated) {
  const bool same_view =
      a.data == b.data && a.row_stride == b.row_stride && a.col_stride == b.col_stride;
  if (same_view && !conjugated) return true;
  if (a.prefers_columns()) a = a.t(), b = b.t();
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.cols; ++j) {
      if (a(i, j) != (conjugated ? conjugate(b(i, j)) : b(i, j))) return false;
    }
  }
  return true;
}

// The two triangles of a a^T may have been summed in different orders.
template <class T>
void keep_symmetry(Matrix<T> c, Matrix<T> a, Matrix<T> b, int threads) {
  if (c.rows != c.cols || c.rows == 1) return;
  if (are_equal(a, b.t(), false)) return mirror_lower(c, false, threads);
  if (kIsComplex<T> && are_equal(a, b.t(), true)) mirror_lower(c, true, threads);
}

void matmul(const Job& job, const NoOptions&) {
  for_each_matrix(job, [&]<class T>(const Engine<T>& engine, Index position) {
    const auto a = matrix_of<T>(job, 0, position), b = matrix_of<T>(job, 1, position),
               c = matrix_of<T>(job, 2, position);
    multiply_pairwise(engine, c, a, b);
    keep_symmetry(c, a, b, engine.threads());
    // NumPy warns of overflow and invalid operations, so it reruns whatever is not finite.
    return all_finite(c, engine.threads());
  });
}

const Export<matmul> exported_matmul("matmul", takes_all);

}  // namespace
}  // namespace linwise
