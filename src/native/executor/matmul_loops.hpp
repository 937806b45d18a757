// Stands between `np.matmul`, and so `@`, and its inner loops. NumPy keeps casting, broadcasting,
// overlap and subclasses to itself. A loop sees one stack axis, and may run without the GIL.
#pragma once

#include <array>
#include <utility>

#include "executor/python.hpp"
#include "job.hpp"

namespace linwise {

// One call of a loop. Operands 0, 1 and 2 are a, b and c = a b.
struct LoopCall {
  char** data;
  const npy_intp *sizes, *steps;
  void* extra;
  PyUFuncGenericFunction original;
  int type;

  Index count() const { return sizes[0]; }
  Index rows(int operand) const { return sizes[operand == 1 ? 2 : 1]; }
  Index cols(int operand) const { return sizes[operand == 0 ? 2 : 3]; }
  // In bytes.
  Index stack_step(int operand) const { return steps[operand]; }
  Index row_step(int operand) const { return steps[3 + 2 * operand]; }
  Index col_step(int operand) const { return steps[4 + 2 * operand]; }

  void leave_to_numpy() const { original(data, sizes, steps, extra); }
  void leave_to_numpy(Index position) const;

  // function(a, b, c[, more]), with stacks over the operands' memory that it must not keep.
  Ref shown_to(PyObject* function, PyObject* more = nullptr) const;
};

constexpr int kLoopTypes = NPY_HALF + 1;
using LoopSet = std::array<PyUFuncGenericFunction, kLoopTypes>;  // By type number.

inline LoopSet original_loops;

// A loop may be called after it was taken away, by a thread that had fetched it already.
template <void (*Handler)(const LoopCall&)>
constexpr LoopSet kLoopsOf = []<int... Types>(std::integer_sequence<int, Types...>) {
  return LoopSet{[](char** data, const npy_intp* sizes, const npy_intp* steps, void* extra) {
    Handler({data, sizes, steps, extra, original_loops[Types], Types});
  }...};
}(std::make_integer_sequence<int, kLoopTypes>{});

enum class Loops { kNone, kInexact, kAll };  // `kInexact` is LAPACK's four types.

// Puts those loops in place, and gives the others back to NumPy. Returns None, or null with an
// exception. A NumPy that will not part with a loop keeps it.
PyObject* replace_loops(const LoopSet& loops, Loops which, PyObject* ufunc);

// Runs `body`, which calls Python, from inside a loop. NumPy's floating-point flags survive it.
void with_gil(void (*body)(void*), void* context);
template <class Body>
void with_gil(Body body) {
  with_gil([](void* context) { (*static_cast<Body*>(context))(); }, &body);
}

// watch_products(ufunc, observe); see _native.pyi.
PyObject* watch_products(PyObject* module, PyObject* args);

}  // namespace linwise
