#include "frameworks/callbacks.hpp"

#include "executor/own_work.hpp"
#include "frameworks/gil.hpp"

namespace linwise::frameworks {
namespace {

constexpr DtypeCodes kNumpyCodes = {NPY_FLOAT,   NPY_DOUBLE, NPY_CFLOAT,
                                    NPY_CDOUBLE, NPY_INT32,  NPY_INT64};
constexpr char kInvocationCapsule[] = "linwise.invocation";

PyObject *decide = nullptr, *observe = nullptr;
bool (*executor_may_route)() = nullptr;

void in_python(const std::function<void()>& body) {
  with_gil([&] {
    const Ungated ungated;
    body();
  });
}

// Only an interruption gets this far. The main thread raises it once the framework has returned.
void raise_later() {
  PyObject *type, *error, *traceback;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  const Ref dropped_type(type), dropped_traceback(traceback);
  const auto raise = [](void* given) {
    const Ref owned(static_cast<PyObject*>(given));
    PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(owned.get())), owned.get());
    return -1;
  };
  if (Py_AddPendingCall(raise, error) < 0) Py_DECREF(error);
}

// It holds on to the array's owner, if there is one.
Ref numpy_view(const Array& array) {
  if (array.dtype == Dtype::kOther) return Ref::share(Py_None);
  std::vector<npy_intp> shape(array.shape.begin(), array.shape.end()), strides;
  for (const Index stride : array.strides) strides.push_back(stride * item_size(array.dtype));
  Ref view(PyArray_New(&PyArray_Type, int(array.rank()), shape.data(),
                       kNumpyCodes[int(array.dtype)], strides.data(), array.data, 0, 0, nullptr));
  if (!view || !array.owner) return view;
  PyObject* owner = PyCapsule_New(new std::shared_ptr(array.owner), nullptr, [](PyObject* self) {
    delete static_cast<std::shared_ptr<void>*>(PyCapsule_GetPointer(self, nullptr));
  });
  return PyArray_SetBaseObject(as_array(view.get()), owner) == 0 ? view : Ref();
}

Ref numpy_views(std::span<const Array> arrays) {
  Ref views(PyTuple_New(arrays.size()));
  for (std::size_t i = 0; views && i < arrays.size(); ++i) {
    Ref view = numpy_view(arrays[i]);
    if (!view) return {};
    PyTuple_SET_ITEM(views.get(), i, view.release());
  }
  return views;
}

std::vector<Array> arrays_in(PyObject* tuple) {
  std::vector<Array> arrays;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple); ++i) {
    require(PyArray_Check(PyTuple_GET_ITEM(tuple, i)), "an operand is no array");
    PyArrayObject* given = as_array(PyTuple_GET_ITEM(tuple, i));
    Array& array = arrays.emplace_back();
    array.data = PyArray_DATA(given), array.dtype = dtype_of(PyArray_TYPE(given), kNumpyCodes);
    for (int axis = 0; axis < PyArray_NDIM(given); ++axis) {
      array.shape.push_back(PyArray_DIM(given, axis));
      array.strides.push_back(PyArray_STRIDE(given, axis) / item_size(array.dtype));
    }
  }
  return arrays;
}

// compute(operands, a plan's text or None for the original)
PyObject* compute(PyObject* capsule, PyObject* args) {
  auto* call = static_cast<Invocation*>(PyCapsule_GetPointer(capsule, kInvocationCapsule));
  PyObject* operands;
  const char* text;
  if (!call || !PyArg_ParseTuple(args, "O!z", &PyTuple_Type, &operands, &text)) return nullptr;
  return translating([&] {
    const auto original = std::bind_front(&Invocation::original_on, call);
    const std::vector<Array> arrays = arrays_in(operands);
    return numpy_views(text ? Plan(text).run(arrays, allocate_our_own, original, 1)
                            : original(arrays))
        .release();
  });
}

Ref decided(Invocation& call, Index length, bool is_large) {
  static PyMethodDef method = {"compute", compute, METH_VARARGS, nullptr};
  const Ref capsule(PyCapsule_New(&call, kInvocationCapsule, nullptr));
  if (!capsule) return {};
  const auto flag = [&](int i) -> unsigned long long { return call.flags[i]; };
  Ref answer(PyObject_CallFunction(
      decide, "ssi(KKKK)NnNN", call.site->framework.c_str(), call.site->name.c_str(), call.owner,
      flag(0), flag(1), flag(2), flag(3), numpy_views(call.arrays()).release(), length,
      PyBool_FromLong(is_large), PyCFunction_New(&method, capsule.get())));
  PyCapsule_SetName(capsule.get(), nullptr);  // The call will not last, so nor may the function.
  return answer;
}

}  // namespace

Verdict::~Verdict() {
  if (given) in_python([this] { Py_DECREF(given); });
}

bool may_ask() { return is_python_open() && !Ungated::is_on() && executor_may_route(); }

std::shared_ptr<const Verdict> ask_for_verdict(Invocation& call, Index length, bool is_large) {
  const auto verdict = std::make_shared<Verdict>();
  in_python([&] {
    const Ref answer(translating([&]() -> PyObject* {
      Ref given = decided(call, length, is_large);
      const char* text;
      PyObject *meter, *line;
      if (!given || given.get() == Py_None) return given.release();
      if (!PyArg_ParseTuple(given.get(), "zOO", &text, &meter, &line)) return nullptr;
      if (text) verdict->plan.emplace(text);
      if (meter != Py_None) verdict->meter = Meter::in(meter);
      verdict->given = given.release();
      Py_RETURN_NONE;
    }));
    if (!answer) raise_later();
  });
  return verdict->given ? verdict : nullptr;
}

void report(const Verdict& verdict, const Observation& seen) {
  in_python([&] {
    const Ref answer(translating([&] {
      return PyObject_CallFunction(observe, "OddNN", verdict.given, seen.seconds,
                                   seen.routed_seconds, numpy_views(seen.ours).release(),
                                   numpy_views(seen.theirs).release());
    }));
    if (!answer) raise_later();
  });
}

PyObject* set_callbacks(PyObject*, PyObject* args) {
  if (!PyArg_ParseTuple(args, "OO", &decide, &observe)) return nullptr;
  Py_INCREF(decide), Py_INCREF(observe);
  executor_may_route = reinterpret_cast<bool (*)()>(PyCapsule_Import(kMayRouteCapsule, 0));
  if (!executor_may_route) return nullptr;
  open_python();
  Py_RETURN_NONE;
}

PyObject* stop_callbacks(PyObject*, PyObject*) {
  close_python();
  Py_RETURN_NONE;
}

}  // namespace linwise::frameworks
