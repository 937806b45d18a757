// `Forwarder`: a base class whose instances pass each call to their attribute `_function`. A
// `__call__` written in Python would add half the cost of a small solve.
#pragma once

#include "executor/python.hpp"

namespace linwise {

// show_call_as(type, function); see _native.pyi.
inline PyObject* show_call_as(PyObject*, PyObject* args) {
  PyTypeObject* type;
  PyObject* function;
  if (!PyArg_ParseTuple(args, "O!O", &PyType_Type, &type, &function)) return nullptr;
  // Setting the attribute would change the slot too.
  if (PyDict_SetItemString(type->tp_dict, "__call__", function) < 0) return nullptr;
  PyType_Modified(type);
  Py_RETURN_NONE;
}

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
