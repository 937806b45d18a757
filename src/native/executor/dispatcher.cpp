#include "executor/dispatcher.hpp"

#include "executor/contraction.hpp"
#include "executor/kernel.hpp"
#include "executor/own_work.hpp"
#include "executor/size_class.hpp"
#include "executor/table.hpp"
#include "executor/tensor_dispatch.hpp"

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
  PyObject*
      tensor_types;    // By a first argument's type, what takes calls that the table cannot key.
  PyObject* original;  // Null, or what takes the calls for which anything returns NotImplemented.
  char is_einsum;      // Then contraction.hpp says which calls are worth a look, keyed or not.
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
  if (!PyArray_CheckExact(out)) return false;
  const ByteRange written = byte_range(as_array(out));
  return PyArray_ISWRITEABLE(as_array(out)) && std::ranges::all_of(operands, [&](PyObject* input) {
           const ByteRange read = byte_range(as_array(input));
           return read.high <= written.low || written.high <= read.low;
         });
}

PyObject* recovered(PyObject* recover, PyObject* outcome, std::span<PyObject* const> operands) {
  PyObject* arguments[Signature::kMaxArrays + 1] = {outcome};
  std::copy(operands.begin(), operands.end(), arguments + 1);
  return PyObject_Vectorcall(recover, arguments, operands.size() + 1, nullptr);
}

PyObject* serve(const Dispatcher& dispatcher, const Steps& steps, std::span<PyObject*> operands,
                PyObject* out) {
  const auto [dtypes, run, recover, adapter] = steps;
  Ref copies[Signature::kMaxArrays];
  for (std::size_t i = 0; dtypes && i < operands.size(); ++i) {
    auto* dtype = reinterpret_cast<PyArray_Descr*>(PyTuple_GET_ITEM(dtypes, i));
    copies[i] = converted(as_array(operands[i]), dtype);
    if (!(operands[i] = copies[i].get())) return nullptr;
  }
  Ref result(Py_IS_TYPE(run, kernel_type)
                 ? call_kernel(run, operands, out)
                 : PyObject_Vectorcall(run, operands.data(), operands.size(), nullptr));
  if (result && (result.get() == Py_None || Py_IS_TYPE(result.get(), dispatcher.partial_type))) {
    result = Ref(recovered(recover, result.get(), operands));
    if (dispatcher.original) return result.release();  // A stand-in's recovery adapts its own.
  }
  if (result && out && result.get() != out) {
    return PyArray_CopyObject(as_array(out), result.get()) < 0 ? nullptr : Py_NewRef(out);
  }
  const bool needs_adapting =
      adapter != Py_None && result &&
      (dispatcher.original || PyArray_CheckExact(result.get()) || PyTuple_CheckExact(result.get()));
  return needs_adapting ? PyObject_CallOneArg(adapter, result.get()) : result.release();
}

// What is left to the original is its alone.
PyObject* call_original(PyObject* self, PyObject* const* args, size_t nargsf, PyObject* keywords) {
  const OwnWork own_work;
  return PyObject_Vectorcall(as_dispatcher(self).original, args, nargsf, keywords);
}

// The entry for the call's size class, if it takes these sizes. Null may come with an exception.
// Not inlined, so that it costs an exact hit nothing.
[[gnu::noinline]] const Entry* find_class(PyObject* self, const Signature& signature, Ref& sizes) {
  SizeClass size_class;
  if (!size_class.read(signature)) return nullptr;
  Table& table = *as_dispatcher(self).table;
  const Entry* entry = table.find(size_class);
  if (!entry || !entry->counts) return entry;
  if (!(sizes = size_class.sizes())) return nullptr;
  if (PyDict_GetItem(entry->counts, sizes.get())) return entry;
  // `admit` adds them to the counts if it will. It may also replace the entry.
  if (!Ref(PyObject_CallOneArg(Ref::share(entry->admit).get(), sizes.get()))) return nullptr;
  entry = table.find(size_class);
  return entry && entry->counts && PyDict_GetItem(entry->counts, sizes.get()) ? entry : nullptr;
}

// It holds only integers, so no other code runs and the entry stays.
bool count_by_sizes(PyObject* counts, PyObject* sizes) {
  PyObject* before = PyDict_GetItem(counts, sizes);
  const Ref after(PyLong_FromLongLong(before ? PyLong_AsLongLong(before) + 1 : 1));
  return after && PyDict_SetItem(counts, sizes, after.get()) == 0;
}

PyObject* dispatch(PyObject* self, PyObject* const* args, size_t nargsf, PyObject* keywords) {
  const Dispatcher& dispatcher = as_dispatcher(self);
  for (;;) {
    Signature signature;
    const bool is_keyed = signature.read(args, PyVectorcall_NARGS(nargsf), keywords);
    if (!is_keyed && PyErr_Occurred()) return nullptr;
    if (!is_keyed && dispatcher.is_einsum) break;
    if (!is_keyed && dispatcher.original) Py_RETURN_NOTIMPLEMENTED;
    CriticalSection section(self);
    if (!is_keyed) {
      if (PyVectorcall_NARGS(nargsf) == 0) break;
      auto* type = reinterpret_cast<PyObject*>(Py_TYPE(args[0]));
      PyObject* parts = PyDict_GetItem(dispatcher.tensor_types, type);
      if (!parts) break;
      const TensorDispatch tensors(parts);
      section.end();
      return tensors.call(args, nargsf, keywords);
    }
    Ref sizes;
    const Entry* entry = dispatcher.table->find(signature);
    if (!entry && !(entry = find_class(self, signature, sizes))) {
      if (PyErr_Occurred()) return nullptr;
      break;
    }
    if (entry->sizes) sizes = entry->sizes;
    if (entry->meter->is_due()) {
      // A review puts off the next one, or retires the entry.
      const Ref review = Ref::share(entry->review);
      section.end();
      if (!Ref(PyObject_CallNoArgs(review.get()))) return nullptr;
      continue;
    }
    PyObject* operands[Signature::kMaxArrays];
    std::size_t count = 0;
    for (const int position : entry->operands) operands[count++] = signature.array(position);
    PyObject* out = entry->out < 0 ? nullptr : signature.argument(entry->out);
    if (out && !can_write(out, {operands, count})) break;
    entry->meter->count();
    if (sizes && !count_by_sizes(entry->counts, sizes.get())) return nullptr;
    if (entry->steps.run == Py_None) Py_RETURN_NOTIMPLEMENTED;
    // The entry may be gone once other code has run.
    const Ref owned = entry->owned;
    const Steps steps = entry->steps;
    section.end();
    return translating([&] { return serve(dispatcher, steps, {operands, count}, out); });
  }
  return PyObject_Vectorcall(dispatcher.miss, args, nargsf, keywords);
}

PyObject* stand_in(PyObject* self, PyObject* const* args, size_t nargsf, PyObject* keywords) {
  const bool is_slight = as_dispatcher(self).is_einsum &&
                         !is_worth_planning(args, PyVectorcall_NARGS(nargsf), keywords);
  if (!is_slight && may_route()) {
    Ref result(dispatch(self, args, nargsf, keywords));
    if (result.get() != Py_NotImplemented) return result.release();
  }
  return call_original(self, args, nargsf, keywords);
}

int position_of(PyObject* argument, const Signature& signature) {
  for (int position = 0; position < signature.array_count(); ++position) {
    if (signature.argument(position) == argument) return position;
  }
  return -1;
}

bool needs_converting(PyObject* array, PyObject* dtype) {
  return !PyArray_CheckExact(array) || !PyArray_ISBEHAVED_RO(as_array(array)) ||
         PyArray_TYPE(as_array(array)) != reinterpret_cast<PyArray_Descr*>(dtype)->type_num;
}

// remember(entry, *args, **kwargs); see _native.pyi.
PyObject* remember(PyObject* self, PyObject* const* args, Py_ssize_t count, PyObject* keywords) {
  Entry entry{};
  PyObject *operands, *dtypes, *out, *meter, *members;
  int is_first, is_for_class;
  if (count < 1) return PyErr_Format(PyExc_TypeError, "remember needs an entry");
  if (!PyArg_ParseTuple(args[0], "O!O!OOOOO!OppO", &PyTuple_Type, &operands, &PyTuple_Type, &dtypes,
                        &out, &entry.steps.run, &entry.steps.recover, &entry.steps.adapter,
                        &PyArray_Type, &meter, &entry.review, &is_first, &is_for_class, &members)) {
    return nullptr;
  }
  if (members != Py_None &&
      !PyArg_ParseTuple(members, "O!O", &PyDict_Type, &entry.counts, &entry.admit)) {
    return nullptr;
  }
  Signature signature;
  if (!signature.read(args + 1, count - 1, keywords)) {
    return PyErr_Occurred() ? nullptr : Py_NewRef(Py_False);
  }
  // The contents of any other array would be missing from the key.
  const Py_ssize_t operand_count = PyTuple_GET_SIZE(operands);
  const bool has_others = signature.array_count() != operand_count + (out != Py_None);
  if (has_others && entry.steps.run != Py_None) Py_RETURN_FALSE;
  entry.out = position_of(out, signature);
  const Ref types(PyTuple_New(signature.array_count()));
  if (!types) return nullptr;
  for (int position = 0; position < signature.array_count(); ++position) {
    PyTuple_SET_ITEM(types.get(), position, Py_NewRef(Py_TYPE(signature.array(position))));
  }
  return translating([&]() -> PyObject* {
    for (Py_ssize_t i = 0; i < operand_count; ++i) {
      const int position = position_of(PyTuple_GET_ITEM(operands, i), signature);
      if (position < 0) Py_RETURN_FALSE;
      entry.operands.push_back(position);
      PyObject* array = signature.array(position);
      if (i < PyTuple_GET_SIZE(dtypes) && needs_converting(array, PyTuple_GET_ITEM(dtypes, i))) {
        entry.steps.dtypes = dtypes;
      }
    }
    entry.meter = Meter::in(meter);
    entry.owned = Ref(PyTuple_Pack(8, types.get(), dtypes, entry.steps.run, entry.steps.recover,
                                   entry.steps.adapter, meter, entry.review, members));
    if (!entry.owned) return nullptr;
    const CriticalSection section(self);
    Table& table = *as_dispatcher(self).table;
    SizeClass size_class;
    if (is_for_class && size_class.read(signature)) {
      table.insert(size_class, entry);
      // A class may have several routes, which would otherwise keep displacing each other.
      if (entry.counts && !is_first && !(entry.sizes = size_class.sizes())) return nullptr;
    }
    table.insert(signature, std::move(entry));
    Py_RETURN_TRUE;
  });
}

PyObject* size(PyObject* self, PyObject*) {
  const CriticalSection section(self);
  return PyLong_FromSize_t(as_dispatcher(self).table->size());
}

// With `__get__`, `inspect` and `help` treat the object as a routine.
PyObject* get(PyObject* self, PyObject*, PyObject*) { return Py_NewRef(self); }

PyObject* create_dispatcher(PyTypeObject* type, PyObject* args, PyObject*) {
  PyObject *miss, *original = nullptr;
  if (!PyArg_ParseTuple(args, "O|O", &miss, &original)) return nullptr;
  auto table = std::make_unique<Table>();
  Ref tensor_types(PyDict_New());
  PyObject* self = tensor_types ? type->tp_alloc(type, 0) : nullptr;
  if (!self) return nullptr;
  as_dispatcher(self).tensor_types = tensor_types.release();
  as_dispatcher(self).vectorcall = original ? stand_in : dispatch;
  as_dispatcher(self).original = Py_XNewRef(original);
  as_dispatcher(self).miss = Py_NewRef(miss);
  as_dispatcher(self).table = table.release();
  return self;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(as_dispatcher(self).attributes);
  Py_VISIT(as_dispatcher(self).miss);
  Py_VISIT(as_dispatcher(self).tensor_types);
  Py_VISIT(as_dispatcher(self).original);
  Py_VISIT(as_dispatcher(self).partial_type);
  return as_dispatcher(self).table->traverse(visit, arg);
}

int clear(PyObject* self) {
  Py_CLEAR(as_dispatcher(self).attributes);
  Py_CLEAR(as_dispatcher(self).miss);
  Py_CLEAR(as_dispatcher(self).tensor_types);
  Py_CLEAR(as_dispatcher(self).original);
  Py_CLEAR(as_dispatcher(self).partial_type);
  as_dispatcher(self).table->clear();
  return 0;
}

void destroy_dispatcher(PyObject* self) {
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
      {"tensor_types", T_OBJECT, offsetof(Dispatcher, tensor_types), READONLY, nullptr},
      {"partial_type", T_OBJECT, offsetof(Dispatcher, partial_type), 0, nullptr},
      {"is_einsum", T_BOOL, offsetof(Dispatcher, is_einsum), 0, nullptr},
      {"__dictoffset__", T_PYSSIZET, offsetof(Dispatcher, attributes), READONLY, nullptr},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Dispatcher, weak_references), READONLY, nullptr},
      {}};
  static PyGetSetDef properties[] = {
      {"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr}, {}};
  static PyType_Slot slots[] = {{Py_tp_new, erased(create_dispatcher)},
                                {Py_tp_dealloc, erased(destroy_dispatcher)},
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
