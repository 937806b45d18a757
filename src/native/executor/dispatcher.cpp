#include "executor/dispatcher.hpp"

#include <cstdint>

#include "executor/kernel.hpp"
#include "executor/table.hpp"

namespace linwise {
namespace {

struct Dispatcher {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  PyObject* attributes;
  PyObject* weak_references;  // `tf.function` and other decorators take one.
  PyObject* miss;
  PyTypeObject* partial_type;
  Table* table;
};

Dispatcher& as_dispatcher(PyObject* self) { return *reinterpret_cast<Dispatcher*>(self); }

struct ByteRange {
  const char *low, *high;
};

ByteRange byte_range(PyArrayObject* array) {
  const char *low = PyArray_BYTES(array), *high = low + PyArray_ITEMSIZE(array);
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    const npy_intp reach = (PyArray_DIM(array, axis) - 1) * PyArray_STRIDE(array, axis);
    (reach < 0 ? low : high) += reach;
  }
  return {low, high};
}

bool can_write(PyObject* out, std::span<PyObject* const> operands) {
  const ByteRange written = byte_range(as_array(out));
  return PyArray_ISWRITEABLE(as_array(out)) && std::ranges::all_of(operands, [&](PyObject* input) {
           const ByteRange read = byte_range(as_array(input));
           return read.high <= written.low || written.high <= read.low;
         });
}

PyObject* dispatch(PyObject* self, PyObject* const* args, size_t nargsf, PyObject* keywords) {
  const Dispatcher& dispatcher = as_dispatcher(self);
  const auto miss = [&] { return PyObject_Vectorcall(dispatcher.miss, args, nargsf, keywords); };
  Signature signature;
  if (!signature.read(args, PyVectorcall_NARGS(nargsf), keywords)) return miss();
  const Entry* entry = dispatcher.table->find(signature);
  if (!entry) return miss();

  PyObject* operands[Signature::kMaxArrays];
  std::size_t count = 0;
  for (const int position : entry->operands) operands[count++] = signature.array(position);
  PyObject* out = entry->out < 0 ? nullptr : signature.array(entry->out);
  auto* meter = static_cast<std::int64_t*>(PyArray_DATA(as_array(entry->meter.get())));
  if (meter[0] >= meter[1] || (out && !can_write(out, {operands, count}))) return miss();
  ++meter[0];

  // The entry may be gone once the GIL has been released.
  const Ref run = entry->run, rerun = entry->rerun;
  Ref result(Py_IS_TYPE(run.get(), kernel_type)
                 ? call_kernel(run.get(), operands, count, out)
                 : PyObject_Vectorcall(run.get(), operands, count, nullptr));
  if (result && Py_IS_TYPE(result.get(), dispatcher.partial_type)) {
    return PyObject_CallMethod(result.get(), "completed", "OO", rerun.get(), operands[0]);
  }
  if (result.get() != Py_None) return result.release();
  if (!out) return PyObject_Vectorcall(rerun.get(), operands, count, nullptr);
  result = Ref(PyObject_Vectorcall(rerun.get(), operands, count, nullptr));
  if (!result || PyArray_CopyObject(as_array(out), result.get()) < 0) return nullptr;
  return Py_NewRef(out);
}

// remember(entry, *args, **kwargs); see _native.pyi.
PyObject* remember(PyObject* self, PyObject* const* args, Py_ssize_t count, PyObject* keywords) {
  PyObject *positions, *run, *rerun, *meter;
  int out;
  if (count < 1) return PyErr_Format(PyExc_TypeError, "remember needs an entry");
  if (!PyArg_ParseTuple(args[0], "O!iOOO!", &PyTuple_Type, &positions, &out, &run, &rerun,
                        &PyArray_Type, &meter)) {
    return nullptr;
  }
  Signature signature;
  if (!signature.read(args + 1, count - 1, keywords)) Py_RETURN_NONE;
  Entry entry{{}, {}, out, Ref::share(run), Ref::share(rerun), Ref::share(meter)};
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(positions); ++i) {
    entry.operands.push_back(static_cast<int>(PyLong_AsLong(PyTuple_GET_ITEM(positions, i))));
  }
  const auto is_an_array = [&](int at) { return at >= 0 && at < signature.array_count(); };
  if (std::ssize(entry.operands) > signature.array_count() ||
      !std::ranges::all_of(entry.operands, is_an_array) ||
      (out >= 0 && !(is_an_array(out) && Py_IS_TYPE(run, kernel_type)))) {
    return PyErr_Format(PyExc_ValueError, "the entry does not fit the call");
  }
  as_dispatcher(self).table->insert(signature, std::move(entry));
  Py_RETURN_NONE;
}

PyObject* size(PyObject* self, PyObject*) {
  return PyLong_FromSize_t(as_dispatcher(self).table->size());
}

// With `__get__`, `inspect` and `help` treat the object as a routine.
PyObject* get(PyObject* self, PyObject*, PyObject*) { return Py_NewRef(self); }

PyObject* create(PyTypeObject* type, PyObject* args, PyObject*) {
  PyObject *miss, *partial_type;
  if (!PyArg_ParseTuple(args, "OO!", &miss, &PyType_Type, &partial_type)) return nullptr;
  auto table = std::make_unique<Table>();
  PyObject* self = type->tp_alloc(type, 0);
  if (!self) return nullptr;
  as_dispatcher(self).vectorcall = dispatch;
  as_dispatcher(self).miss = Py_NewRef(miss);
  as_dispatcher(self).partial_type = reinterpret_cast<PyTypeObject*>(Py_NewRef(partial_type));
  as_dispatcher(self).table = table.release();
  return self;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(as_dispatcher(self).attributes);
  Py_VISIT(as_dispatcher(self).miss);
  Py_VISIT(as_dispatcher(self).partial_type);
  return as_dispatcher(self).table->traverse(visit, arg);
}

int clear(PyObject* self) {
  Py_CLEAR(as_dispatcher(self).attributes);
  Py_CLEAR(as_dispatcher(self).miss);
  Py_CLEAR(as_dispatcher(self).partial_type);
  as_dispatcher(self).table->clear();
  return 0;
}

void destroy(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  PyObject_ClearWeakRefs(self);
  clear(self);
  delete as_dispatcher(self).table;
  type->tp_free(self);
  Py_DECREF(type);
}

}  // namespace

PyObject* make_dispatcher_type() {
  static PyMethodDef methods[] = {
      {"remember", erased<PyCFunction>(remember), METH_FASTCALL | METH_KEYWORDS, nullptr},
      {"size", size, METH_NOARGS, nullptr},
      {}};
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Dispatcher, vectorcall), READONLY, nullptr},
      {"__dictoffset__", T_PYSSIZET, offsetof(Dispatcher, attributes), READONLY, nullptr},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Dispatcher, weak_references), READONLY, nullptr},
      {}};
  static PyGetSetDef properties[] = {
      {"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr}, {}};
  static PyType_Slot slots[] = {{Py_tp_new, erased(create)},
                                {Py_tp_dealloc, erased(destroy)},
                                {Py_tp_traverse, erased(traverse)},
                                {Py_tp_clear, erased(clear)},
                                {Py_tp_call, erased(PyVectorcall_Call)},
                                {Py_tp_descr_get, erased(get)},
                                {Py_tp_methods, methods},
                                {Py_tp_members, members},
                                {Py_tp_getset, properties},
                                {}};
  static PyType_Spec spec = {"linwise._native.Dispatcher", sizeof(Dispatcher), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_HAVE_GC,
                             slots};
  return PyType_FromSpec(&spec);
}

}  // namespace linwise
