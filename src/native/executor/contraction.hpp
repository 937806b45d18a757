// Tells the calls of `einsum` that are too small to gain, without planning or even keying them.
// It only counts: NumPy decides what a call means, and whether it is valid.
#pragma once

#include <bitset>

#include "executor/signature.hpp"

namespace linwise {

// The steps of NumPy's loop: the product of the lengths of all labels.
class LoopLength {
 public:
  // label(i) is the operand's i-th: below 128, or negative for each of an ellipsis's `dots`.
  template <class Label>
  void add(PyArrayObject* operand, Py_ssize_t labels, int dots, Label label) {
    const int ndim = PyArray_NDIM(operand);
    for (int i = 0, axis = 0; i < labels && axis < ndim; ++i) {
      const int which = label(i);
      if (which < 0) {
        double broadcast = 1;
        for (auto left = ndim - labels + dots; left > 0 && axis < ndim; --left) {
          broadcast *= double(PyArray_DIM(operand, axis++));
        }
        broadcast_ = std::max(broadcast_, broadcast), i += dots - 1;
      } else if (const npy_intp length = PyArray_DIM(operand, axis++);
                 length != 1 && !seen_[which]) {
        seen_[which] = true, labelled_ *= double(length);
      }
    }
  }

  double steps() const { return labelled_ * broadcast_; }

 private:
  std::bitset<128> seen_;
  double labelled_ = 1, broadcast_ = 1;
};

// As in einsum("ij,jk", a, b).
inline double steps_by_text(PyObject* text, std::span<PyObject* const> operands) {
  if (!PyUnicode_IS_ASCII(text)) return 0;
  const Py_UCS1 *next = PyUnicode_1BYTE_DATA(text), *end = next + PyUnicode_GET_LENGTH(text);
  LoopLength loop;
  for (PyObject* operand : operands) {
    if (!PyArray_CheckExact(operand)) return 0;
    Py_UCS1 term[NPY_MAXDIMS + 3];
    int length = 0;
    for (; next < end && *next != ',' && *next != '-' && length < std::ssize(term); ++next) {
      if (*next != ' ') term[length++] = *next;
    }
    loop.add(as_array(operand), length, 3, [&](int i) { return term[i] == '.' ? -1 : term[i]; });
    next += next < end;
  }
  return loop.steps();
}

// As in einsum(a, [0, 1], b, [1, 2]).
inline double steps_by_lists(std::span<PyObject* const> args) {
  LoopLength loop;
  for (std::size_t i = 0; i + 1 < args.size(); i += 2) {
    PyObject* labels = args[i + 1];
    const bool is_sequence = PyList_CheckExact(labels) || PyTuple_CheckExact(labels);
    if (!PyArray_CheckExact(args[i]) || !is_sequence) return 0;
    const CriticalSection section(labels);
    loop.add(as_array(args[i]), Py_SIZE(labels), 1, [&](int k) {
      PyObject* label = PySequence_Fast_GET_ITEM(labels, k);
      int overflow;
      return PyLong_CheckExact(label) ? int(PyLong_AsLongAndOverflow(label, &overflow) & 127) : -1;
    });
  }
  return loop.steps();
}

inline bool is_worth_planning(PyObject* const* args, std::size_t count, PyObject* keywords) {
  // A few microseconds of that loop; or milliseconds, for a call that no table can remember.
  constexpr double kLeastSteps = 1 << 13, kLeastStepsUnkeyed = 1 << 21;
  const bool is_plain = !keywords || (PyTuple_GET_SIZE(keywords) == 1 && args[count] == Py_False);
  if (count < 3 || !is_plain) return false;
  if (!PyUnicode_CheckExact(args[0])) return steps_by_lists({args, count}) >= kLeastStepsUnkeyed;
  const bool is_keyed = count - 1 <= Signature::kMaxArrays;
  return steps_by_text(args[0], {args + 1, count - 1}) >=
         (is_keyed ? kLeastSteps : kLeastStepsUnkeyed);
}

}  // namespace linwise
