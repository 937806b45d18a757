#include "executor/call_with_stack.hpp"

#include "executor/own_work.hpp"
#include "stack_room.hpp"

namespace linwise {

PyObject* call_with_stack(PyObject*, PyObject* const* args, Py_ssize_t count) {
  if (count < 1) return PyErr_Format(PyExc_TypeError, "call_with_stack needs a function");
  const auto call = [&] {
    const OwnWork own_work;
    return PyObject_Vectorcall(args[0], args + 1, count - 1, nullptr);
  };
  if (has_stack_left(kStackForLibraries)) return call();

  // The context holds `np.errstate`, among other things.
  const Ref context(PyContext_CopyCurrent());
  if (!context) return nullptr;
  PyObject *result = nullptr, *type = nullptr, *error = nullptr, *traceback = nullptr;
  PyThreadState* caller = PyEval_SaveThread();
  run_on_large_stack([&] {
    const PyGILState_STATE state = PyGILState_Ensure();
    const bool entered = PyContext_Enter(context.get()) == 0;
    if (entered) result = call();
    PyErr_Fetch(&type, &error, &traceback);
    if (entered) PyContext_Exit(context.get());
    PyGILState_Release(state);
  });
  PyEval_RestoreThread(caller);
  PyErr_Restore(type, error, traceback);
  return result;
}

}  // namespace linwise
