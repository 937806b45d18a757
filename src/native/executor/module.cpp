// `linwise._native`: the executor, the thread pool and the choice of kernel library.
#include "executor/binding.hpp"
#include "executor/call_with_stack.hpp"
#include "executor/contraction.hpp"
#include "executor/dispatcher.hpp"
#include "executor/forwarder.hpp"
#include "executor/kernel.hpp"
#include "executor/matmul_loops.hpp"
#include "executor/own_work.hpp"
#include "executor/permuting_copy.hpp"
#include "executor/pool.hpp"
#include "executor/product_router.hpp"
#include "executor/redirect.hpp"
#include "executor/thread_limit.hpp"
#include "instruction_sets.hpp"

namespace linwise {
namespace {

PyObject* tuple_of(std::span<const char* const> texts) {
  Ref names(PyTuple_New(texts.size()));
  for (std::size_t i = 0; names && i < texts.size(); ++i) {
    PyObject* name = PyUnicode_FromString(texts[i]);
    if (!name) return nullptr;
    PyTuple_SET_ITEM(names.get(), i, name);
  }
  return names.release();
}

PyObject* run_workers_on_cores(PyObject*, PyObject* numbers) {
  return translating([&]() -> PyObject* {
    std::vector<int> cores(std::max<Py_ssize_t>(PyTuple_Size(numbers), 0));
    for (std::size_t i = 0; i < cores.size(); ++i) {
      cores[i] = static_cast<int>(PyLong_AsLong(PyTuple_GET_ITEM(numbers, i)));
    }
    if (PyErr_Occurred()) return nullptr;
    run_workers_on(std::move(cores));
    Py_RETURN_NONE;
  });
}

PyObject* tell_if_worth_planning(PyObject*, PyObject* const* args, Py_ssize_t count,
                                 PyObject* keywords) {
  return PyBool_FromLong(is_worth_planning(args, count, keywords));
}

PyObject* make_module() {
  static PyMethodDef functions[] = {
      {"call_with_stack", erased<PyCFunction>(call_with_stack), METH_FASTCALL, nullptr},
      {"copy_into", copy_into, METH_VARARGS, nullptr},
      {"count_blas_threads_with", count_blas_threads_with, METH_O, nullptr},
      {"empty_for_tensor", empty_for_tensor, METH_VARARGS, nullptr},
      {"is_worth_planning", erased<PyCFunction>(tell_if_worth_planning),
       METH_FASTCALL | METH_KEYWORDS, nullptr},
      {"may_route", [](PyObject*, PyObject*) { return PyBool_FromLong(may_route()); }, METH_NOARGS,
       nullptr},
      {"objection", objection, METH_VARARGS, nullptr},
#if PY_VERSION_HEX >= 0x030c0000
      {"redirect", redirect, METH_VARARGS, nullptr},
#endif
      {"restore_products", restore_products, METH_O, nullptr},
      {"route_products", route_products, METH_VARARGS, nullptr},
      {"run_workers_on", run_workers_on_cores, METH_O, nullptr},
      {"show_call_as", show_call_as, METH_VARARGS, nullptr},
      {"time_routed_product", time_routed_product, METH_VARARGS, nullptr},
      {"watch_products", watch_products, METH_VARARGS, nullptr},
      {"why_not_routed", why_not_routed, METH_VARARGS, nullptr},
      {}};
  static PyModuleDef definition = {
      PyModuleDef_HEAD_INIT, "linwise._native", nullptr, -1, functions, {}, {}, {}, {}};
  if (PyArray_ImportNumPyAPI() < 0) return nullptr;
  Ref module(new_module(definition));
  native_module = Py_XNewRef(module.get());
  const auto add = [&](const char* name, PyObject* owned) {
    return PyModule_AddObjectRef(module.get(), name, Ref(owned).get()) == 0;
  };
  const bool complete =
      module && add("Kernel", make_kernel_type()) && add("Dispatcher", make_dispatcher_type()) &&
      add("Forwarder", make_forwarder_type()) &&
      add("pool", PyCapsule_New(erased(run_tasks), kPoolCapsule, nullptr)) &&
      add("may_route_natively", PyCapsule_New(erased(may_route), kMayRouteCapsule, nullptr)) &&
      add("lapack_routines", tuple_of(kRoutineNames)) &&
      add("instruction_sets", tuple_of(runnable_instruction_sets()));
  return complete ? module.release() : nullptr;
}

}  // namespace
}  // namespace linwise

PyMODINIT_FUNC PyInit__native() { return linwise::make_module(); }
