// `Kernel`: a kernel function bound to one problem, callable from Python.
#pragma once

#include "executor/python.hpp"

namespace linwise {

extern PyTypeObject* kernel_type;
PyObject* make_kernel_type();

// Returns what a `Runner` of task.py does. `out` may be null; if not, it must be a writable array
// apart from the inputs, with the one result's dtype, shape and order.
PyObject* call_kernel(PyObject* kernel, PyObject* const* inputs, Py_ssize_t count, PyObject* out);

}  // namespace linwise
