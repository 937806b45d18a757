#include "executor/kernel.hpp"

#include <algorithm>
#include <bit>

#include "executor/launch.hpp"
#include "recycler.hpp"

namespace linwise {

PyTypeObject* kernel_type = nullptr;

namespace {

constexpr std::size_t kUsualOperands = 6;

struct ScalarRoom {
  alignas(16) std::byte bytes[16];
};

struct Kernel {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  Binding* binding;
  std::shared_ptr<const Binding> resized;  // For the latest call that had other sizes.
};

bool has_type_of(PyObject* object, const Block& block) {
  if (!PyArray_Check(object)) return false;
  PyArrayObject* array = as_array(object);
  return PyArray_TYPE(array) == block.descr()->type_num && PyArray_ISBEHAVED_RO(array) &&
         PyArray_NDIM(array) == block.ndim();
}

Ref array_at(const Block& block, void* data) {
  Py_INCREF(block.dtype.get());
  return Ref(PyArray_NewFromDescr(&PyArray_Type, block.descr(), block.ndim(), block.shape.data(),
                                  block.strides.empty() ? nullptr : block.strides.data(), data,
                                  data ? NPY_ARRAY_WRITEABLE : 0, nullptr));
}

Ref allocate(const Block& block, bool is_for_tensor) {
  if (!is_for_tensor) return array_at(block, nullptr);
  const npy_intp size = PyArray_OverflowMultiplyList(block.shape.data(), block.ndim());
  const std::size_t bytes = size * PyDataType_ELSIZE(block.descr());
  // NumPy has the error for a size that overflows.
  if (size < 0 || size > PTRDIFF_MAX / 16 || bytes < Recycler::kLeastBytes) {
    return array_at(block, nullptr);
  }
  void* data = Recycler::shared().take(bytes);
  Ref owner(PyCapsule_New(data, nullptr, [](PyObject* capsule) {
    Recycler::shared().give_back(PyCapsule_GetPointer(capsule, nullptr));
  }));
  const Ref array = owner ? array_at(block, data) : Ref();
  return array && PyArray_SetBaseObject(as_array(array.get()), owner.release()) == 0 ? array
                                                                                     : Ref();
}

// Fills in the strides of the operands, and of the statuses that follow them. Fails on one that is
// not a whole number of elements.
bool describe(const Binding& binding, std::span<PyArrayObject* const> arrays,
              std::span<Operand> operands, StackLoop& loop) {
  Index remainders = 0;
  const auto stride = [&](std::size_t i, int axis) -> Index {
    if (axis < 0 || binding.blocks[i].shape[axis] == 1) return 0;
    const Index bytes = PyArray_STRIDE(arrays[i], axis);
    remainders |= bytes & (operands[i].item_size - 1);
    return bytes >> std::countr_zero(static_cast<std::size_t>(operands[i].item_size));
  };
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Block& block = binding.blocks[i];
    // An axis of length one counts as contiguous, so vectors take the contiguous paths.
    operands[i].row_stride = operands[i].rows == 1 ? 1 : stride(i, block.stack_ndim());
    operands[i].col_stride = operands[i].cols == 1 ? 1 : stride(i, block.ndim() - 1);
  }
  const int stack_ndim = static_cast<int>(binding.stack_shape.size());
  Index status_stride = binding.matrix_count;
  for (int axis = 0; axis < stack_ndim; ++axis) {
    status_stride /= binding.stack_shape[axis];
    loop.add(binding.stack_shape[axis], [&](std::size_t i) {
      if (i == arrays.size()) return status_stride;
      return stride(i, axis - stack_ndim + binding.blocks[i].stack_ndim());
    });
  }
  return remainders == 0;
}

// The one result, or a tuple of them. Those that are missing are scalars, still in their operands.
Ref hand_over(const Binding& binding, const Job& job, std::span<Ref> results) {
  for (std::size_t i = 0, at = binding.input_count; i < results.size(); ++i, ++at) {
    if (results[i]) continue;
    results[i] = Ref(PyArray_Scalar(job.operands[at].data, binding.blocks[at].descr(), nullptr));
    if (!results[i]) return {};
  }
  if (results.size() == 1) return Ref(results[0].release());
  Ref tuple(PyTuple_New(results.size()));
  for (std::size_t i = 0; tuple && i < results.size(); ++i) {
    PyTuple_SET_ITEM(tuple.get(), i, results[i].release());
  }
  return tuple;
}

PyObject* with_doubts(const Binding& binding, Ref result, const std::vector<npy_intp>& numbers) {
  const npy_intp count = std::ssize(numbers);
  const Ref array(result ? PyArray_SimpleNew(1, &count, NPY_INTP) : nullptr);
  if (!array) return nullptr;
  std::copy_n(numbers.data(), count, static_cast<npy_intp*>(PyArray_DATA(as_array(array.get()))));
  return PyObject_CallFunctionObjArgs(binding.partial_type.get(), result.get(), array.get(),
                                      nullptr);
}

// A complex field of a record array can have strides that are no whole number of elements.
PyObject* call_on_copies(PyObject* kernel, std::span<PyObject* const> inputs, PyObject* out) {
  std::vector<Ref> copies;
  std::vector<PyObject*> packed;
  for (PyObject* input : inputs) {
    if (!copies.emplace_back(PyArray_NewCopy(as_array(input), NPY_KEEPORDER))) return nullptr;
    packed.push_back(copies.back().get());
  }
  return call_kernel(kernel, packed, out);
}

PyObject* vectorcall(PyObject* self, PyObject* const* args, size_t nargsf, PyObject*) {
  const std::size_t count = PyVectorcall_NARGS(nargsf);
  return translating([&] { return call_kernel(self, {args, count}, nullptr); });
}

PyObject* create_kernel(PyTypeObject* type, PyObject* args, PyObject*) {
  return translating([&]() -> PyObject* {
    std::unique_ptr<Binding> binding = read_binding(args);
    auto* kernel = binding ? reinterpret_cast<Kernel*>(type->tp_alloc(type, 0)) : nullptr;
    if (!kernel) return nullptr;
    kernel->vectorcall = vectorcall;
    kernel->binding = binding.release();
    std::construct_at(&kernel->resized);
    return &kernel->ob_base;
  });
}

void destroy_kernel(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  delete reinterpret_cast<Kernel*>(self)->binding;
  std::destroy_at(&reinterpret_cast<Kernel*>(self)->resized);
  type->tp_free(self);
  Py_DECREF(type);
}

PyObject* call_bound(PyObject* kernel, const Binding& binding, std::span<PyObject* const> inputs,
                     PyObject* out) {
  const std::size_t first_result = binding.input_count, total = binding.blocks.size();
  SmallArray<PyArrayObject*, kUsualOperands> arrays(total);
  for (std::size_t i = 0; i < first_result; ++i) arrays[i] = as_array(inputs[i]);
  SmallArray<Ref, kUsualOperands / 2> results(total - first_result);
  for (std::size_t i = first_result; i < total; ++i) {
    Ref& result = results[i - first_result];
    if (out || binding.blocks[i].ndim() > 0) {  // A scalar needs no array.
      result = out ? Ref::share(out) : allocate(binding.blocks[i], binding.is_for_tensors);
      if (!result) return nullptr;
    }
    arrays[i] = as_array(result.get());
  }

  SmallArray<ScalarRoom, kUsualOperands> scalars(total);
  SmallArray<Status, 256> statuses(binding.matrix_count);
  SmallArray<Operand, kUsualOperands + 1> operands(total + 1);
  for (std::size_t i = 0; i < total; ++i) {
    operands[i] = binding.operands[i];
    operands[i].data = arrays[i] ? PyArray_DATA(arrays[i]) : &scalars[i];
  }
  operands[total] = {statuses.data(), sizeof(Status), 1, 1, 1, 1, 0};
  // A lone matrix is quick enough to notice each call into the C library.
  statuses[0] = Status::kSound;
  if (statuses.size() > 1) std::fill(statuses.begin(), statuses.end(), Status::kSound);

  StackLoop loop(operands, binding.stack_shape.size());
  if (!describe(binding, arrays, operands, loop)) return call_on_copies(kernel, inputs, out);
  const Lapack* lapack = binding.lapack ? &*binding.lapack : nullptr;
  Job job{binding.scalar, 1, operands.first(total), &operands[total], binding.tuning, lapack};
  launch(binding, job, loop);

  if (statuses.size() == 1 && statuses[0] == Status::kSound)
    return hand_over(binding, job, results).release();
  std::vector<npy_intp> doubtful;
  for_each_doubtful(statuses, [&](Index position) { doubtful.push_back(position); });
  if (doubtful.size() == statuses.size()) Py_RETURN_NONE;
  Ref result = hand_over(binding, job, results);
  return doubtful.empty() ? result.release() : with_doubts(binding, result, doubtful);
}

}  // namespace

PyObject* call_kernel(PyObject* self, std::span<PyObject* const> inputs, PyObject* out) {
  Kernel& kernel = *reinterpret_cast<Kernel*>(self);
  if (inputs.size() != kernel.binding->input_count) {
    return PyErr_Format(PyExc_TypeError, "wrong operand count");
  }
  const Binding& binding = *kernel.binding;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!has_type_of(inputs[i], binding.blocks[i])) {
      return PyErr_Format(PyExc_TypeError, "operand %zu is not what the kernel was made for", i);
    }
  }
  if (binding.has_sizes_of(inputs)) return call_bound(self, binding, inputs, out);
  CriticalSection section(self);
  if (!kernel.resized || !kernel.resized->has_sizes_of(inputs)) {
    kernel.resized = binding.resized_to(inputs);
  }
  // Another thread may replace it while this call runs without the GIL.
  const std::shared_ptr<const Binding> resized = kernel.resized;
  section.end();
  if (!resized)
    return PyErr_Format(PyExc_TypeError, "the sizes are not what the kernel was made for");
  return call_bound(self, *resized, inputs, out);
}

PyObject* empty_for_tensor(PyObject*, PyObject* args) {
  return translating([&]() -> PyObject* {
    PyObject *dtype, *shape;
    npy_intp sizes[NPY_MAXDIMS];
    if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &shape, &PyArrayDescr_Type, &dtype)) {
      return nullptr;
    }
    const int ndim = PyArray_IntpFromSequence(shape, sizes, NPY_MAXDIMS);
    if (ndim < 0) return nullptr;
    const std::vector<npy_intp> known(sizes, sizes + std::min(ndim, NPY_MAXDIMS));
    return allocate({Ref::share(dtype), known, {}, false, false, false}, true).release();
  });
}

const Binding* binding_of(PyObject* object) {
  return Py_IS_TYPE(object, kernel_type) ? reinterpret_cast<Kernel*>(object)->binding : nullptr;
}

PyObject* make_kernel_type() {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Kernel, vectorcall), READONLY, nullptr}, {}};
  static PyType_Slot slots[] = {{Py_tp_new, erased(create_kernel)},
                                {Py_tp_dealloc, erased(destroy_kernel)},
                                {Py_tp_call, erased(PyVectorcall_Call)},
                                {Py_tp_members, members},
                                {}};
  static PyType_Spec spec = {"linwise._native.Kernel", sizeof(Kernel), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL, slots};
  PyObject* type = PyType_FromSpec(&spec);
  kernel_type = reinterpret_cast<PyTypeObject*>(Py_XNewRef(type));
  return type;
}

}  // namespace linwise
