// Makes an extension module that leaves a free-threaded Python's GIL off.
#pragma once

#include <Python.h>

namespace linwise {

inline PyObject* new_module(PyModuleDef& definition) {
  PyObject* module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
  if (module) PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
  return module;
}

}  // namespace linwise
