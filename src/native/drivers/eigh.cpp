// Symmetric eigensolvers. Without LAPACK, eigenvectors come only from lanes/eigh.cpp.
#include "drivers/engine.hpp"
#include "kernels/eigenvalues.hpp"
#include "kernels/phase.hpp"
#include "task_options.hpp"

namespace linwise {
namespace {

template <class T>
struct Workspace {
  T* work;
  Real<T>* real_work;
  void* integer_work;
  Index work_size, real_size, integer_size;  // -1 asks for the sizes instead.
};

// The vectors overwrite a, except that evr writes them to z.
template <class T>
bool call_solver(const Lapack& library, char jobz, char uplo, Index n, T* a, Real<T>* values, T* z,
                 void* support, Workspace<T> w) {
  lapack::Integer info, found;
  const auto call = [&](auto... arguments) {
    if (library.preferred == kEv) {
      if constexpr (kIsComplex<T>) {
        lapack::call(library, kEv, arguments..., w.work, w.work_size, w.real_work, &info);
      } else {
        lapack::call(library, kEv, arguments..., w.work, w.work_size, &info);
      }
    } else if constexpr (kIsComplex<T>) {
      lapack::call(library, library.preferred, arguments..., w.work, w.work_size, w.real_work,
                   w.real_size, w.integer_work, w.integer_size, &info);
    } else {
      lapack::call(library, library.preferred, arguments..., w.work, w.work_size, w.integer_work,
                   w.integer_size, &info);
    }
  };
  const Real<T> unused = 0;
  library.preferred == kEvr
      ? call(jobz, 'A', uplo, n, a, n, unused, unused, 0, 0, unused, &found, values, z, n, support)
      : call(jobz, uplo, n, a, n, values);
  return info.value(library) == 0;
}

template <class T>
bool decompose(const Lapack& library, char jobz, char uplo, Index n, T* a, Real<T>* values, T* z) {
  const Scratch<std::int64_t> support(2 * n);
  T work_size = 1;
  Real<T> real_size = static_cast<Real<T>>(3 * n);
  lapack::Integer integer_size(1);
  call_solver<T>(library, jobz, uplo, n, a, values, z, support.data(),
                 {&work_size, &real_size, lapack::address(library, integer_size), -1, -1, -1});
  const Index sizes[] = {lapack::size_from(work_size), lapack::size_from(real_size),
                         integer_size.value(library)};
  if (std::max(sizes[0], sizes[1]) > INT_MAX) return false;
  const Scratch<T> work(sizes[0]);
  const Scratch<Real<T>> real_work(sizes[1]);
  const Scratch<std::int64_t> integer_work(sizes[2]);
  return call_solver<T>(
      library, jobz, uplo, n, a, values, z, support.data(),
      {work.data(), real_work.data(), integer_work.data(), sizes[0], sizes[1], sizes[2]});
}

void eigh(const Job& job, const EighOptions& options) {
  for_each_matrix(job, [&]<class T>(const Engine<T>& engine, Index position) {
    const auto a = matrix_of<T>(job, 0, position);
    const auto values = matrix_of<Real<T>>(job, 1, position);
    const Index n = a.rows;
    const bool wants_vectors = job.operands.size() == 3;
    if (!engine.library) {
      if (wants_vectors || (options.check_finite && !all_finite(a, engine.threads()))) return false;
      return eigenvalues(options.lower ? a : a.t(), values.data, engine.threads());
    }
    const bool in_place = wants_vectors && engine.library->preferred != kEvr;
    const Scratch<T> spare(in_place ? 0 : n * n);
    T* const vectors = wants_vectors ? matrix_of<T>(job, 2, position).data : spare.data();
    const auto work = Matrix<T>::by_columns(in_place ? vectors : spare.data(), n, n);
    options.lower ? copy_lower(a, work) : copy_lower(a.t(), work.t());
    // The iterations are not guaranteed to notice a NaN, so the used triangle is always checked.
    if (!all_finite(options.check_finite ? a : work) ||
        !decompose(*engine.library, wants_vectors ? 'V' : 'N', options.lower ? 'L' : 'U', n,
                   work.data, values.data, vectors)) {
      return false;
    }
    if (wants_vectors) fix_phases(Matrix<T>::by_columns(vectors, n, n), {}, options.leading_share);
    return all_finite(values);
  });
}

const Export<eigh> exported_eigh("eigh", takes_all);

}  // namespace
}  // namespace linwise
