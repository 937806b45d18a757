// `linwise._kernels_<instruction set>`: one build of every kernel, exported as capsules.
// Each build is its own library, so the linker cannot mix code meant for different processors.
#include <Python.h>

#include "export.hpp"
#include "support/parallel.hpp"

namespace {

bool add_kernel(PyObject* module, const linwise::Exported* kernel) {
  PyObject* capsule =
      PyCapsule_New(const_cast<linwise::Exported*>(kernel), linwise::kKernelCapsule, nullptr);
  const bool added = PyModule_AddObjectRef(module, kernel->name, capsule) == 0;
  Py_XDECREF(capsule);
  return added;
}

}  // namespace

PyMODINIT_FUNC LINWISE_MODULE_INIT() {
  static PyModuleDef definition = {
      PyModuleDef_HEAD_INIT, LINWISE_MODULE_NAME, nullptr, -1, {}, {}, {}, {}, {}};
  linwise::run_tasks =
      reinterpret_cast<linwise::RunTasks>(PyCapsule_Import(linwise::kPoolCapsule, 0));
  PyObject* module = linwise::run_tasks ? PyModule_Create(&definition) : nullptr;
  for (auto* kernel = linwise::first_exported; module && kernel; kernel = kernel->next) {
    if (!add_kernel(module, kernel)) Py_CLEAR(module);
  }
  return module;
}
