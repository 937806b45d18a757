// `linwise._kernels_<instruction set>`: one build of every kernel, exported as capsules.
// Each build is its own library, so the linker cannot mix code meant for different processors.
#include <Python.h>

#include "kernel_list.hpp"
#include "support/parallel.hpp"

namespace {

bool add_kernel(PyObject* module, const char* name, linwise::KernelFunction kernel) {
  PyObject* capsule =
      PyCapsule_New(reinterpret_cast<void*>(kernel), linwise::kKernelCapsule, nullptr);
  const bool added = PyModule_AddObjectRef(module, name, capsule) == 0;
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
#define ADD(name) &&add_kernel(module, #name, linwise::name)
  if (module LINWISE_FOR_KERNELS(ADD)) return module;
  Py_XDECREF(module);
  return nullptr;
}
