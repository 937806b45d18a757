#include "drivers/engine.hpp"
#include "kernel_list.hpp"

namespace linwise {

bool matmul(const Job& job) {
  return for_each_matrix(job, [&]<class T>(const Engine<T>& engine, Index position) {
    const auto a = matrix_of<T>(job, 0, position), b = matrix_of<T>(job, 1, position),
               c = matrix_of<T>(job, 2, position);
    engine.library ? lapack::multiply(*engine.library, c, a, b)
                   : multiply<T>({c, a, b, Update::kAssign}, engine.tuning);
    // NumPy warns of overflow and invalid operations, so it reruns whatever is not finite.
    return all_finite(c, engine.threads());
  });
}

}  // namespace linwise
