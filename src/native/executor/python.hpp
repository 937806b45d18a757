// The Python and NumPy C APIs, and an owning reference.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
// The executor is one translation unit, so NumPy's table of functions needs no shared symbol.
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>
#include <numpy/ufuncobject.h>

#include <new>
#include <stdexcept>
#include <utility>

#include "new_module.hpp"

namespace linwise {

class Ref {
 public:
  Ref() = default;
  explicit Ref(PyObject* owned) : object_(owned) {}
  static Ref share(PyObject* borrowed) { return Ref(Py_XNewRef(borrowed)); }
  Ref(const Ref& other) : object_(Py_XNewRef(other.object_)) {}
  Ref(Ref&& other) noexcept : object_(other.release()) {}
  Ref& operator=(Ref other) {
    std::swap(object_, other.object_);
    return *this;
  }
  // At exit Python ends a daemon thread by unwinding its stack, without giving it the GIL.
  ~Ref() {
    if (object_ && Py_IsInitialized()) Py_DECREF(object_);
  }

  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  PyObject* object_ = nullptr;
};

// Where there is no GIL, this takes its place among the threads that name the same object. Like
// the GIL, it lets them in while this thread waits for anything.
class CriticalSection {
 public:
#ifdef Py_GIL_DISABLED
  explicit CriticalSection(PyObject* object) { PyCriticalSection_Begin(&section_, object); }
  void end() {
    if (std::exchange(is_open_, false) && Py_IsInitialized()) PyCriticalSection_End(&section_);
  }
#else
  explicit CriticalSection(PyObject*) {}
  void end() {}
#endif
  CriticalSection(const CriticalSection&) = delete;
  ~CriticalSection() { end(); }

 private:
#ifdef Py_GIL_DISABLED
  PyCriticalSection section_;
  bool is_open_ = true;
#endif
};

// The module, whose critical section guards the global variables.
inline PyObject* native_module = nullptr;

inline PyArrayObject* as_array(PyObject* object) {
  return reinterpret_cast<PyArrayObject*>(object);
}

inline Ref shared_global(PyObject* const& variable) {
  const CriticalSection section(native_module);
  return Ref::share(variable);
}

// Turns the exceptions that our C++ throws into Python's.
template <class Body>
PyObject* translating(Body body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  } catch (const std::invalid_argument& error) {
    return PyErr_Format(PyExc_ValueError, "%s", error.what());
  }
}

// Type slots and method tables hold functions of every signature behind one pointer type.
template <class Target = void*, class Function>
Target erased(Function* function) {
  return reinterpret_cast<Target>(reinterpret_cast<void (*)()>(function));
}

}  // namespace linwise
