// Routes `@`. A product that is known runs its kernel, or NumPy's loop, without entering Python.
#pragma once

#include "executor/python.hpp"

namespace linwise {

// route_products, restore_products and why_not_routed; see _native.pyi.
PyObject* route_products(PyObject* module, PyObject* args);
PyObject* restore_products(PyObject* module, PyObject* ufunc);
PyObject* time_routed_product(PyObject*, PyObject* args);
PyObject* why_not_routed(PyObject* module, PyObject* args);

}  // namespace linwise
