// `Kernel`: a kernel function bound to one problem, or to a size class, callable from
// Python.
#pragma once

#include <span>

#include "executor/binding.hpp"
#include "executor/stack_loop.hpp"

namespace linwise {

extern PyTypeObject* kernel_type;
PyObject* make_kernel_type();

// Returns what a `Runner` of tasks/base.py does. `out` may be null; if not, it must be a writable
// array apart from the inputs, with the one result's dtype, shape and order. Throws if memory is
// short.
PyObject* call_kernel(PyObject* kernel, std::span<PyObject* const> inputs, PyObject* out);

// empty_for_tensor(shape, dtype); see _native.pyi.
PyObject* empty_for_tensor(PyObject* module, PyObject* args);

// Null unless the object is a kernel.
const Binding* binding_of(PyObject* object);

}  // namespace linwise
