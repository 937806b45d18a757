// Dispatches a framework's tensors. A call that the framework follows may be only microseconds
// of work for its own op, so its spelling is looked up here rather than in Python.
#pragma once

#include "executor/python.hpp"

namespace linwise {

// A view of a `Dispatch` of tensors/dispatch.py.
class TensorDispatch {
 public:
  explicit TensorDispatch(PyObject* parts) : parts_(Ref::share(parts)) {}

  PyObject* call(PyObject* const* args, size_t nargsf, PyObject* keywords) const {
    const Py_ssize_t count = PyVectorcall_NARGS(nargsf);
    if (const Ref runner = known_runner(args, count, keywords)) {
      PyObject* result = PyObject_Vectorcall(runner.get(), args, count, nullptr);
      if (result || !PyErr_ExceptionMatches(part(kFailures))) return result;
    } else if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_TypeError) &&
               !PyErr_ExceptionMatches(PyExc_AttributeError)) {
      return nullptr;
    }
    PyErr_Clear();
    return PyObject_Vectorcall(part(kCall), args, nargsf, keywords);
  }

 private:
  enum Part { kCall, kBySpelling, kStates, kAttributes, kFailures };

  PyObject* part(Part which) const { return PyTuple_GET_ITEM(parts_.get(), which); }

  // Null if there is none. An argument that is no tensor, or has no hash, sets an exception.
  Ref known_runner(PyObject* const* args, Py_ssize_t count, PyObject* keywords) const {
    if (PyList_GET_SIZE(part(kBySpelling)) == 0) return {};
    PyObject *states = part(kStates), *attributes = part(kAttributes);
    const Py_ssize_t named = keywords ? PyTuple_GET_SIZE(keywords) : 0;
    const Ref key(PyTuple_New(PyTuple_GET_SIZE(states) +
                              count * (1 + PyTuple_GET_SIZE(attributes)) + 2 * named));
    if (!key) return {};
    Py_ssize_t filled = 0;
    const auto add = [&](PyObject* owned) {
      PyTuple_SET_ITEM(key.get(), filled++, owned);
      return owned != nullptr;
    };
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(states); ++i) {
      if (!add(PyObject_CallNoArgs(PyTuple_GET_ITEM(states, i)))) return {};
    }
    if (PyTuple_GET_ITEM(key.get(), 0) == Py_False) return {};
    for (Py_ssize_t i = 0; i < count; ++i) {
      add(Py_NewRef(Py_TYPE(args[i])));
      for (Py_ssize_t j = 0; j < PyTuple_GET_SIZE(attributes); ++j) {
        if (!add(PyObject_GetAttr(args[i], PyTuple_GET_ITEM(attributes, j)))) return {};
      }
    }
    for (Py_ssize_t i = 0; i < named; ++i) {
      add(Py_NewRef(PyTuple_GET_ITEM(keywords, i)));
      add(Py_NewRef(args[count + i]));
    }
    const Ref slots(PySequence_GetItem(part(kBySpelling), 0));
    const Ref slot(slots ? PyObject_Call(slots.get(), key.get(), nullptr) : nullptr);
    return Ref(slot && PyList_GET_SIZE(slot.get()) ? PySequence_GetItem(slot.get(), 0) : nullptr);
  }

  Ref parts_;
};

}  // namespace linwise
