// Sends the calls of a Python function elsewhere, and changes nothing that Python can see of it.
#pragma once

#include "executor/python.hpp"

#if PY_VERSION_HEX >= 0x030c0000
namespace linwise {

inline PyObject* replacements = nullptr;  // By function.
inline vectorcallfunc usual_call = nullptr;

inline PyObject* call_replacement(PyObject* function, PyObject* const* args, size_t nargsf,
                                  PyObject* keywords) {
  CriticalSection section(replacements);
  const Ref replacement = Ref::share(PyDict_GetItem(replacements, function));
  section.end();
  if (!replacement) return usual_call(function, args, nargsf, keywords);
  return PyObject_Vectorcall(replacement.get(), args, nargsf, keywords);
}

// redirect(function, replacement); see _native.pyi.
inline PyObject* redirect(PyObject*, PyObject* args) {
  PyObject *function, *replacement;
  if (!PyArg_ParseTuple(args, "O!O", &PyFunction_Type, &function, &replacement)) return nullptr;
  const CriticalSection section(native_module);
  if (!replacements) {
    if (!(replacements = PyDict_New())) return nullptr;
    usual_call = PyVectorcall_Function(function);
  }
  const bool is_wanted = replacement != Py_None;
  const int status = is_wanted ? PyDict_SetItem(replacements, function, replacement)
                               : PyDict_DelItem(replacements, function);
  if (status < 0) return nullptr;
  PyFunction_SetVectorcall(reinterpret_cast<PyFunctionObject*>(function),
                           is_wanted ? call_replacement : usual_call);
  Py_RETURN_NONE;
}

}  // namespace linwise
#endif
