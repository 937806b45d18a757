#include "executor/matmul_loops.hpp"

#include <cfenv>

#include "executor/clock.hpp"
#include "executor/own_work.hpp"

namespace linwise {
namespace {

std::array<bool, kLoopTypes> is_replaced;

bool is_among(Loops which, int type) {
  const bool is_inexact =
      type == NPY_FLOAT || type == NPY_DOUBLE || type == NPY_CFLOAT || type == NPY_CDOUBLE;
  return which == Loops::kAll || (which == Loops::kInexact && is_inexact);
}

// A loop cannot fail, so an interruption is raised as soon as the main thread runs Python again.
// That is where signal handlers run; interpose/products.py lets nothing escape in another.
void raise_later() {
  PyObject *type, *error, *traceback;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  const Ref dropped[] = {Ref(type), Ref(traceback)};
  const auto raise = [](void* pending) {
    const Ref error(static_cast<PyObject*>(pending));
    PyErr_SetObject(PyExceptionInstance_Class(error.get()), error.get());
    return -1;
  };
  if (Py_AddPendingCall(raise, error) < 0) Py_DECREF(error);
}

PyObject* product_observer = nullptr;

void watch_product(const LoopCall& call) {
  // NumPy's loop moves the pointers that it is given.
  char* data[] = {call.data[0], call.data[1], call.data[2]};
  const double seconds =
      seconds_for([&] { call.original(data, call.sizes, call.steps, call.extra); });
  if (!may_route()) return;
  with_gil([&] {
    const Ref time(PyFloat_FromDouble(seconds));
    const Ref observe = shared_global(product_observer);
    if (time && observe) call.shown_to(observe.get(), time.get());
  });
}

}  // namespace

void LoopCall::leave_to_numpy(Index position) const {
  char* members[3];
  for (int i = 0; i < 3; ++i) members[i] = data[i] + position * stack_step(i);
  const npy_intp one[] = {1, sizes[1], sizes[2], sizes[3]};
  original(members, one, steps, extra);
}

Ref LoopCall::shown_to(PyObject* function, PyObject* more) const {
  Ref views[3];
  for (int i = 0; i < 3; ++i) {
    const npy_intp shape[] = {count(), rows(i), cols(i)};
    const npy_intp strides[] = {stack_step(i), row_step(i), col_step(i)};
    views[i] = Ref(PyArray_NewFromDescr(&PyArray_Type, PyArray_DescrFromType(type), 3, shape,
                                        strides, data[i], i == 2 ? NPY_ARRAY_WRITEABLE : 0, {}));
    if (!views[i]) return {};
  }
  return Ref(PyObject_CallFunctionObjArgs(function, views[0].get(), views[1].get(), views[2].get(),
                                          more, nullptr));
}

PyObject* replace_loops(const LoopSet& loops, Loops which, PyObject* ufunc) {
  if (PyUFunc_ImportUFuncAPI() < 0) return nullptr;
  if (which == Loops::kNone) Py_CLEAR(product_observer);
  if (!PyObject_TypeCheck(ufunc, &PyUFunc_Type)) Py_RETURN_NONE;
  for (int type = 0; type < kLoopTypes; ++type) {
    const bool is_wanted = is_among(which, type);
    if (!is_wanted && !is_replaced[type]) continue;
    const int signature[] = {type, type, type};
    const int status = PyUFunc_ReplaceLoopBySignature(
        reinterpret_cast<PyUFuncObject*>(ufunc), is_wanted ? loops[type] : original_loops[type],
        signature, is_replaced[type] ? nullptr : &original_loops[type]);
    if (status == 0) is_replaced[type] = is_wanted;
  }
  return PyErr_Occurred() ? nullptr : Py_NewRef(Py_None);
}

void with_gil(void (*body)(void*), void* context) {
  std::fexcept_t flags;
  std::fegetexceptflag(&flags, FE_ALL_EXCEPT);
  const PyGILState_STATE state = PyGILState_Ensure();
  // The loop for objects leaves its own errors set.
  if (!PyErr_Occurred()) {
    const OwnWork own_work;
    body(context);
    if (PyErr_Occurred()) raise_later();
  }
  PyGILState_Release(state);
  std::fesetexceptflag(&flags, FE_ALL_EXCEPT);
}

PyObject* watch_products(PyObject*, PyObject* args) {
  PyObject *ufunc, *observe;
  if (!PyArg_ParseTuple(args, "OO", &ufunc, &observe)) return nullptr;
  const CriticalSection section(native_module);
  Py_XSETREF(product_observer, Py_NewRef(observe));
  return replace_loops(kLoopsOf<watch_product>, Loops::kAll, ufunc);
}

}  // namespace linwise
