// `linwise._graphs`: our kernels as ops of XLA's and TensorFlow's graphs.
#include <Python.h>

#include "graphs/call.hpp"
#include "graphs/tensorflow.hpp"
#include "graphs/xla.hpp"
#include "new_module.hpp"

namespace linwise::graphs {
namespace {

// offer(namespace of a kernel library, the most threads to use)
PyObject* offer_kernels(PyObject*, PyObject* args) {
  PyObject *names, *name, *value;
  int threads;
  if (!PyArg_ParseTuple(args, "O!i", &PyDict_Type, &names, &threads)) return nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(names, &position, &name, &value);) {
    if (!PyCapsule_IsValid(value, kKernelCapsule)) continue;
    offer(PyUnicode_AsUTF8(name),
          static_cast<const Exported*>(PyCapsule_GetPointer(value, kKernelCapsule)));
  }
  limit_threads(threads);
  Py_RETURN_NONE;
}

// register_tensorflow_op(function from a name in its C API to an address)
PyObject* register_tensorflow_op(PyObject*, PyObject* address_of) {
  try {
    tensorflow::register_op([&](const char* name) {
      PyObject* number = PyObject_CallFunction(address_of, "s", name);
      void* address = number ? PyLong_AsVoidPtr(number) : nullptr;
      Py_XDECREF(number);
      if (!address) throw std::runtime_error(std::string("TensorFlow lacks ") + name);
      return address;
    });
  } catch (const std::exception& error) {
    return PyErr_Occurred() ? nullptr : PyErr_Format(PyExc_RuntimeError, "%s", error.what());
  }
  Py_RETURN_NONE;
}

PyObject* make_module() {
  static PyMethodDef functions[] = {
      {"offer", offer_kernels, METH_VARARGS, nullptr},
      {"register_tensorflow_op", register_tensorflow_op, METH_O, nullptr},
      {}};
  static PyModuleDef definition = {
      PyModuleDef_HEAD_INIT, "linwise._graphs", nullptr, -1, functions, {}, {}, {}, {}};
  PyObject* module = new_module(definition);
  PyObject* handler = PyCapsule_New(reinterpret_cast<void*>(xla::handle), nullptr, nullptr);
  if (module && PyModule_AddObjectRef(module, "xla_handler", handler) < 0) Py_CLEAR(module);
  Py_XDECREF(handler);
  return module;
}

}  // namespace
}  // namespace linwise::graphs

PyMODINIT_FUNC PyInit__graphs() { return linwise::graphs::make_module(); }
