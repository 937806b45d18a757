// `Forwarder`: a base class whose instances pass each call to their attribute `_function`. A
// `__call__` written in Python would add half the cost of a small solve.
#pragma once

#include "executor/python.hpp"

namespace linwise {

inline PyObject* make_forwarder_type() {
  static PyObject* const name = PyUnicode_InternFromString("_function");
  const auto call = [](PyObject* self, PyObject* args, PyObject* keywords) -> PyObject* {
    const Ref function(PyObject_GetAttr(self, name));
    return function ? PyObject_Call(function.get(), args, keywords) : nullptr;
  };
  static PyType_Slot slots[] = {{Py_tp_call, erased(+call)}, {}};
  static PyType_Spec spec = {"linwise._native.Forwarder", sizeof(PyObject), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  return name ? PyType_FromSpec(&spec) : nullptr;
}

}  // namespace linwise
