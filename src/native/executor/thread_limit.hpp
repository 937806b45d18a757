// How many threads NumPy's BLAS may use just now. threadpoolctl changes that at any moment, so each
// call asks, and the answer is part of its signature.
#pragma once

#include "executor/python.hpp"

namespace linwise {

inline int (*blas_thread_count)() = [] { return 0; };

// count_blas_threads_with(address); see _native.pyi.
inline PyObject* count_blas_threads_with(PyObject*, PyObject* address) {
  void* function = PyLong_AsVoidPtr(address);
  if (PyErr_Occurred()) return nullptr;
  if (function) blas_thread_count = reinterpret_cast<int (*)()>(function);
  Py_RETURN_NONE;
}

}  // namespace linwise
