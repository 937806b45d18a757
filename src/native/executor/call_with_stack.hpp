#pragma once

#include "executor/python.hpp"

namespace linwise {

// call_with_stack(function, *args); see _native.pyi.
PyObject* call_with_stack(PyObject* module, PyObject* const* args, Py_ssize_t count);

}  // namespace linwise
