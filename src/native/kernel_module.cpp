// `linwise._kernels_<instruction set>`: one build of every kernel, exported as capsules.
// Each build is its own library, so the linker cannot mix code meant for different processors.
#include <Python.h>

#include "export.hpp"
#include "kernel_list.hpp"
#include "new_module.hpp"
#include "support/parallel.hpp"

namespace linwise {

LINWISE_KERNELS(LINWISE_IMPORT)

namespace {

bool add_kernel(PyObject* module, const char* name, const Exported& kernel) {
  PyObject* capsule = PyCapsule_New(const_cast<Exported*>(&kernel), kKernelCapsule, nullptr);
  const bool added = PyModule_AddObjectRef(module, name, capsule) == 0;
  Py_XDECREF(capsule);
  return added;
}

PyObject* make_module() {
  static PyModuleDef definition = {
      PyModuleDef_HEAD_INIT, LINWISE_MODULE_NAME, nullptr, -1, {}, {}, {}, {}, {}};
  linwise_pool = reinterpret_cast<RunTasks>(PyCapsule_Import(kPoolCapsule, 0));
  PyObject* module = linwise_pool ? new_module(definition) : nullptr;
#define ADD(name) \
  if (module && !add_kernel(module, #name, LINWISE_SYMBOL(name))) Py_CLEAR(module);
  LINWISE_KERNELS(ADD)
  return module;
}

}  // namespace
}  // namespace linwise

PyMODINIT_FUNC LINWISE_MODULE_INIT() { return linwise::make_module(); }
