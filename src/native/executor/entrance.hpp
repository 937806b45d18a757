// The way in for a framework's tensors. A call that the framework follows may be only microseconds
// of work for its own op, so its spelling is looked up here rather than in Python.
#pragma once

#include "executor/python.hpp"

namespace linwise {

// A view of a `Gate` of executor/tensors.py.
class Entrance {
 public:
  explicit Entrance(PyObject* gate) : gate_(Ref::share(gate)) {}

  PyObject* call(PyObject* const* args, size_t nargsf, PyObject* keywords) const {
    const Py_ssize_t count = PyVectorcall_NARGS(nargsf);
    if (const Ref way = known_way(args, count, keywords)) {
      PyObject* result = PyObject_Vectorcall(way.get(), args, count, nullptr);
      if (result || !PyErr_ExceptionMatches(part(kFailures))) return result;
    } else if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_TypeError) &&
               !PyErr_ExceptionMatches(PyExc_AttributeError)) {
      return nullptr;
    }
    PyErr_Clear();
    return PyObject_Vectorcall(part(kEnter), args, nargsf, keywords);
  }

 private:
  enum Part { kEnter, kWays, kStates, kAttributes, kFailures };

  PyObject* part(Part which) const { return PyTuple_GET_ITEM(gate_.get(), which); }

  // Null if there is none. An argument that is no tensor, or has no hash, sets an exception.
  Ref known_way(PyObject* const* args, Py_ssize_t count, PyObject* keywords) const {
    if (PyDict_GET_SIZE(part(kWays)) == 0) return {};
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
    const CriticalSection section(part(kWays));
    return Ref::share(PyDict_GetItemWithError(part(kWays), key.get()));
  }

  Ref gate_;
};

}  // namespace linwise
