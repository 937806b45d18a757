#include "executor/convert.hpp"

#include <algorithm>
#include <complex>
#include <cstdint>

namespace linwise {
namespace {

template <class Target, class Source, class Convert>
Ref element_by_element(PyArrayObject* array, PyArray_Descr* dtype, Convert convert) {
  Py_INCREF(dtype);
  Ref result(PyArray_NewLikeArray(array, NPY_ANYORDER, dtype, 0));
  if (!result) return result;
  const auto* source = static_cast<const Source*>(PyArray_DATA(array));
  std::transform(source, source + PyArray_SIZE(array),
                 static_cast<Target*>(PyArray_DATA(as_array(result.get()))), convert);
  return result;
}

template <class Source>
Ref widened(PyArrayObject* array, PyArray_Descr* dtype) {
  const auto widen = [](Source x) { return static_cast<double>(x); };
  if (dtype->type_num == NPY_DOUBLE) return element_by_element<double, Source>(array, dtype, widen);
  return element_by_element<std::complex<double>, Source>(array, dtype, widen);
}

// Narrowing must not wrap a bad pivot round into a good one.
Ref as_pivots(PyArrayObject* array, PyArray_Descr* dtype) {
  const Ref wide(PyArray_FromArray(array, PyArray_DescrFromType(NPY_INT64),
                                   NPY_ARRAY_CARRAY_RO | NPY_ARRAY_FORCECAST));
  if (!wide) return wide;
  return element_by_element<std::int32_t, std::int64_t>(as_array(wide.get()), dtype, [](auto x) {
    return static_cast<std::int32_t>(std::clamp<std::int64_t>(x, -1, INT32_MAX));
  });
}

bool is_sequence(PyObject* value) { return PyList_CheckExact(value) || PyTuple_CheckExact(value); }

template <class T>
bool read_number(PyObject* value, T& target) {
  if constexpr (std::is_same_v<T, double>) {
    if (PyFloat_CheckExact(value)) return target = PyFloat_AS_DOUBLE(value), true;
  }
  int overflow = 1;
  if (PyLong_CheckExact(value)) target = T(PyLong_AsLongLongAndOverflow(value, &overflow));
  return !overflow;
}

template <class T>
bool fill(PyObject* sequence, const npy_intp* shape, int ndim, T*& next) {
  if (!is_sequence(sequence) || PySequence_Fast_GET_SIZE(sequence) != shape[0]) return false;
  PyObject** items = PySequence_Fast_ITEMS(sequence);
  return std::all_of(items, items + shape[0], [&](PyObject* item) {
    return ndim == 1 ? read_number(item, *next++) : fill(item, shape + 1, ndim - 1, next);
  });
}

template <class T>
Ref of_python_numbers(PyObject* sequence, const npy_intp* shape, int ndim, int type) {
  Ref array(PyArray_SimpleNew(ndim, shape, type));
  if (!array) return PyErr_Clear(), array;
  T* next = static_cast<T*>(PyArray_DATA(as_array(array.get())));
  return fill(sequence, shape, ndim, next) ? array : Ref();
}

}  // namespace

Ref converted(PyArrayObject* array, PyArray_Descr* dtype) {
  const int from = PyArray_TYPE(array), to = dtype->type_num;
  if (from == to && PyArray_ISBEHAVED_RO(array)) {
    if (PyArray_CheckExact(array)) return Ref::share(reinterpret_cast<PyObject*>(array));
    return Ref(PyArray_View(array, nullptr, &PyArray_Type));
  }
  if (to == NPY_INT32) return as_pivots(array, dtype);
  if (PyArray_ISONESEGMENT(array) && PyArray_ISBEHAVED_RO(array) &&
      (to == NPY_DOUBLE || to == NPY_CDOUBLE)) {
    if (from == NPY_FLOAT) return widened<float>(array, dtype);
    if (from == NPY_DOUBLE) return widened<double>(array, dtype);
    if (from == NPY_INT32) return widened<std::int32_t>(array, dtype);
    if (from == NPY_INT64) return widened<std::int64_t>(array, dtype);
  }
  Py_INCREF(dtype);
  Ref result(PyArray_NewLikeArray(array, NPY_KEEPORDER, dtype, 0));
  return result && PyArray_CopyInto(as_array(result.get()), array) == 0 ? result : Ref();
}

Ref array_of_sequence(PyObject* sequence) {
  const CriticalSection section(sequence);  // As in NumPy, which guards only the outermost list.
  npy_intp shape[8];
  int ndim = 0;
  PyObject* first = sequence;
  for (; is_sequence(first); first = PySequence_Fast_GET_ITEM(first, 0)) {
    if (ndim == std::ssize(shape) || PySequence_Fast_GET_SIZE(first) == 0) return {};
    shape[ndim++] = PySequence_Fast_GET_SIZE(first);
  }
  Ref array;
  if (PyLong_CheckExact(first))
    array = of_python_numbers<npy_intp>(sequence, shape, ndim, NPY_INTP);
  if (!array && (PyLong_CheckExact(first) || PyFloat_CheckExact(first))) {
    array = of_python_numbers<double>(sequence, shape, ndim, NPY_DOUBLE);
  }
  // A tuple may hold a tensor, which decides the kind of the call.
  if (array || !PyList_CheckExact(sequence)) return array;
  if (!PyArray_CheckExact(first) && !PyArray_IsAnyScalar(first)) return array;
  array = Ref(PyArray_FromAny(sequence, nullptr, 0, 0, NPY_ARRAY_ENSUREARRAY, nullptr));
  // The miss path will meet a ragged list itself. Anything else may be the caller's interruption.
  if (!array && PyErr_ExceptionMatches(PyExc_ValueError)) PyErr_Clear();
  return array;
}

}  // namespace linwise
