// Conversions for the hit path. NumPy's general ones cost more than a small solve.
#pragma once

#include "executor/python.hpp"

namespace linwise {

// As `Op.convert` leaves it: a plain, aligned array of that dtype. Null if an exception is set.
Ref converted(PyArrayObject* array, PyArray_Descr* dtype);

// What `numpy.asarray` makes of a list or tuple. Null if that is best left to the miss path, or
// if an exception is set.
Ref array_of_sequence(PyObject* sequence);

}  // namespace linwise
