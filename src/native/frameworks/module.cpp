// `linwise._frameworks`: our kernels inside TensorFlow, PyTorch and XLA. _frameworks.pyi describes
// it.
#include <iterator>

#include "frameworks/callbacks.hpp"
#include "frameworks/conversions.hpp"
#include "frameworks/gate.hpp"
#include "frameworks/tensorflow.hpp"
#include "frameworks/torch.hpp"
#include "frameworks/xla.hpp"

namespace linwise::frameworks {
namespace {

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

// Runs body(address_of), for a Python function from a symbol to its address.
template <class Body>
PyObject* with_symbols(PyObject* function, Body body) {
  try {
    body([&](const char* name) {
      const Ref number(PyObject_CallFunction(function, "s", name));
      void* address = number ? PyLong_AsVoidPtr(number.get()) : nullptr;
      if (!address) throw std::runtime_error(std::string("it lacks ") + name);
      return address;
    });
  } catch (const std::exception& error) {
    return PyErr_Occurred() ? nullptr : PyErr_Format(PyExc_RuntimeError, "%s", error.what());
  }
  Py_RETURN_NONE;
}

std::vector<std::string> words_in(std::string_view text) {
  std::istringstream words = words_of(text);
  return {std::istream_iterator<std::string>(words), {}};
}

PyObject* register_tensorflow_op(PyObject*, PyObject* address_of) {
  return with_symbols(address_of, tensorflow::register_op);
}

PyObject* gate_tensorflow(PyObject*, PyObject* args) {
  PyObject* address_of;
  const char* text;
  if (!PyArg_ParseTuple(args, "Os", &address_of, &text)) return nullptr;
  return with_symbols(address_of, [&](const AddressOf& find) {
    std::vector<tensorflow::KernelClass> classes;
    std::istringstream lines = words_of(text);
    for (std::string line; std::getline(lines, line);) {
      const auto words = words_in(line);
      classes.push_back({words.at(0), words.at(1), words.at(2), {words.begin() + 3, words.end()}});
    }
    tensorflow::gate_kernels(find, classes);
  });
}

PyObject* gate_torch(PyObject*, PyObject* args) {
  PyObject* address_of;
  const char* names;
  if (!PyArg_ParseTuple(args, "Os", &address_of, &names)) return nullptr;
  return with_symbols(address_of,
                      [&](const AddressOf& find) { torch::gate_operators(find, words_in(names)); });
}

PyObject* add_xla_original(PyObject*, PyObject* args) {
  const char* name;
  PyObject* capsule;
  if (!PyArg_ParseTuple(args, "sO", &name, &capsule)) return nullptr;
  void* handler = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
  if (!handler) return nullptr;
  xla::add_original(name, reinterpret_cast<xla::Handler>(handler));
  Py_RETURN_NONE;
}

PyObject* set_gate_mode(PyObject*, PyObject* number) {
  const long mode = PyLong_AsLong(number);
  if (PyErr_Occurred()) return nullptr;
  set_mode(static_cast<Mode>(mode));
  Py_RETURN_NONE;
}

PyObject* make_module() {
  static PyMethodDef functions[] = {
      {"add_xla_original", add_xla_original, METH_VARARGS, nullptr},
      {"gate_tensorflow", gate_tensorflow, METH_VARARGS, nullptr},
      {"gate_torch", gate_torch, METH_VARARGS, nullptr},
      {"offer", offer_kernels, METH_VARARGS, nullptr},
      {"register_tensorflow_op", register_tensorflow_op, METH_O, nullptr},
      {"set_callbacks", set_callbacks, METH_VARARGS, nullptr},
      {"set_mode", set_gate_mode, METH_O, nullptr},
      {"stop_callbacks", stop_callbacks, METH_NOARGS, nullptr},
      {}};
  static PyModuleDef definition = {
      PyModuleDef_HEAD_INIT, "linwise._frameworks", nullptr, -1, functions, {}, {}, {}, {}};
  if (PyArray_ImportNumPyAPI() < 0) return nullptr;
  offer_conversions();
  Ref module(new_module(definition));
  const auto add = [&](const char* name, PyObject* owned) {
    return PyModule_AddObjectRef(module.get(), name, Ref(owned).get()) == 0;
  };
  std::string operators;
  for (const std::string& name : torch::operator_names()) operators += name + ' ';
  const bool complete =
      module && add("xla_kernel", PyCapsule_New(erased(xla::run_kernel), nullptr, nullptr)) &&
      add("xla_gate", PyCapsule_New(erased(xla::run_at_gate), nullptr, nullptr)) &&
      add("torch_operators", PyUnicode_FromString(operators.c_str()));
  return complete ? module.release() : nullptr;
}

}  // namespace
}  // namespace linwise::frameworks

PyMODINIT_FUNC PyInit__frameworks() { return linwise::frameworks::make_module(); }
