#include "executor/kernel.hpp"

#include <algorithm>
#include <bit>
#include <memory>
#include <vector>

#include "executor/launch.hpp"
#include "job.hpp"

namespace linwise {

PyTypeObject* kernel_type = nullptr;

namespace {

// An input or result as the problem describes it; see `Block` in task.py.
struct Block {
  Ref dtype;
  std::vector<npy_intp> shape, strides;
  bool has_rows, has_cols;

  PyArray_Descr* descr() const { return reinterpret_cast<PyArray_Descr*>(dtype.get()); }
  int ndim() const { return static_cast<int>(shape.size()); }
  int stack_ndim() const { return ndim() - has_rows - has_cols; }
};

struct Binding {
  KernelFunction function;
  Job job{};
  Lapack lapack{};
  std::vector<npy_intp> stack_shape;
  std::vector<Block> blocks;
  std::array<Index, kMaxOperands> item_sizes{};
  Py_ssize_t input_count;
  bool release_gil;
  Ref pack, partial_type;
  Index matrix_count = 1;
};

struct Kernel {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  Binding* binding;
};

bool matches(PyObject* object, const Block& block) {
  if (!PyArray_Check(object)) return false;
  PyArrayObject* array = as_array(object);
  return PyArray_TYPE(array) == block.descr()->type_num && PyArray_ISBEHAVED_RO(array) &&
         PyArray_NDIM(array) == block.ndim() &&
         std::equal(block.shape.begin(), block.shape.end(), PyArray_DIMS(array));
}

Ref allocate(const Block& block) {
  Py_INCREF(block.dtype.get());
  return Ref(PyArray_NewFromDescr(&PyArray_Type, block.descr(), block.ndim(), block.shape.data(),
                                  block.strides.data(), nullptr, 0, nullptr));
}

// Fills in the operands' strides. Fails on one that is not a whole number of elements.
bool describe(const Binding& binding, PyArrayObject* const* arrays, Job& job, StackLoop& loop) {
  Index remainders = 0;
  const auto stride = [&](int i, int axis) -> Index {
    if (axis < 0 || binding.blocks[i].shape[axis] == 1) return 0;
    const Index bytes = PyArray_STRIDE(arrays[i], axis);
    remainders |= bytes & (binding.item_sizes[i] - 1);
    return bytes >> std::countr_zero(static_cast<std::size_t>(binding.item_sizes[i]));
  };
  for (int i = 0; i < job.operand_count; ++i) {
    const Block& block = binding.blocks[i];
    Operand& operand = job.operands[i];
    // An axis of length one counts as contiguous, so vectors take the contiguous paths.
    operand.row_stride = operand.rows == 1 ? 1 : stride(i, block.stack_ndim());
    operand.col_stride = operand.cols == 1 ? 1 : stride(i, block.ndim() - 1);
  }
  const int stack_ndim = static_cast<int>(binding.stack_shape.size());
  Index number_stride = binding.matrix_count;
  for (int axis = 0; axis < stack_ndim; ++axis) {
    number_stride /= binding.stack_shape[axis];
    StackAxis next{binding.stack_shape[axis], {}, number_stride};
    for (int i = 0; i < job.operand_count; ++i) {
      next.strides[i] = stride(i, axis - stack_ndim + binding.blocks[i].stack_ndim());
    }
    loop.add(next);
  }
  return remainders == 0;
}

PyObject* hand_over(const Binding& binding, const Job& job, Ref* results) {
  const Py_ssize_t first = binding.input_count, count = job.operand_count - first;
  for (Py_ssize_t i = 0; i < count; ++i) {
    if (results[i]) continue;
    const Py_ssize_t at = first + i;
    results[i] = Ref(PyArray_Scalar(job.operands[at].data, binding.blocks[at].descr(), nullptr));
    if (!results[i]) return nullptr;
  }
  Ref value(count == 1 ? results[0].release()
                       : PyTuple_Pack(2, results[0].get(), results[1].get()));
  return value && binding.pack ? PyObject_CallOneArg(binding.pack.get(), value.get())
                               : value.release();
}

PyObject* with_doubts(const Binding& binding, Ref result, const std::vector<Index>& numbers) {
  const npy_intp count = std::ssize(numbers);
  const Ref array(result ? PyArray_SimpleNew(1, &count, NPY_INTP) : nullptr);
  if (!array) return nullptr;
  std::copy_n(numbers.data(), count, static_cast<npy_intp*>(PyArray_DATA(as_array(array.get()))));
  return PyObject_CallFunctionObjArgs(binding.partial_type.get(), result.get(), array.get(),
                                      nullptr);
}

// A complex field of a record array can have strides that are no whole number of elements.
PyObject* call_on_copies(PyObject* kernel, PyObject* const* inputs, Py_ssize_t count,
                         PyObject* out) {
  Ref copies[kMaxOperands];
  PyObject* packed[kMaxOperands];
  for (Py_ssize_t i = 0; i < count; ++i) {
    copies[i] = Ref(packed[i] = PyArray_NewCopy(as_array(inputs[i]), NPY_KEEPORDER));
    if (!copies[i]) return nullptr;
  }
  return call_kernel(kernel, packed, count, out);
}

PyObject* vectorcall(PyObject* self, PyObject* const* args, size_t nargsf, PyObject*) {
  return call_kernel(self, args, PyVectorcall_NARGS(nargsf), nullptr);
}

int read_integers(PyObject* sequence, void* target) {
  npy_intp values[NPY_MAXDIMS];
  const int count = PyArray_IntpFromSequence(sequence, values, NPY_MAXDIMS);
  if (count < 0) return 0;
  static_cast<std::vector<npy_intp>*>(target)->assign(values,
                                                      values + std::min(count, NPY_MAXDIMS));
  return 1;
}

bool read_blocks(PyObject* tuple, Binding& binding) {
  const Py_ssize_t count = PyTuple_GET_SIZE(tuple);
  if (count > kMaxOperands) {
    PyErr_SetString(PyExc_ValueError, "too many operands for a kernel");
    return false;
  }
  for (Py_ssize_t i = 0; i < count; ++i) {
    Block& block = binding.blocks.emplace_back();
    PyObject* dtype;
    int has_rows, has_cols;
    if (!PyArg_ParseTuple(PyTuple_GET_ITEM(tuple, i), "O!O&O&pp", &PyArrayDescr_Type, &dtype,
                          read_integers, &block.shape, read_integers, &block.strides, &has_rows,
                          &has_cols)) {
      return false;
    }
    block.dtype = Ref::share(dtype);
    block.has_rows = has_rows;
    block.has_cols = has_cols;
    binding.item_sizes[i] = PyDataType_ELSIZE(block.descr());
    binding.job.operands[i].rows = has_rows ? block.shape[block.stack_ndim()] : 1;
    binding.job.operands[i].cols = has_cols ? block.shape.back() : 1;
  }
  binding.job.operand_count = static_cast<int>(count);
  return true;
}

bool read_routines(PyObject* capsules, int preferred, Binding& binding) {
  if (PyTuple_GET_SIZE(capsules) == 0) return true;
  for (int i = 0; i < kRoutineCount; ++i) {
    PyObject* capsule = PyTuple_GetItem(capsules, i);
    if (!capsule) return false;
    binding.lapack.routines[i] = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
    if (!binding.lapack.routines[i]) return false;
  }
  binding.lapack.preferred = static_cast<Routine>(preferred);
  binding.job.lapack = &binding.lapack;
  return true;
}

// The arguments are documented in _native.pyi.
PyObject* create(PyTypeObject* type, PyObject* args, PyObject*) {
  auto binding = std::make_unique<Binding>();
  Tuning& tuning = binding->job.tuning;
  PyObject *function, *blocks, *routines, *pack, *partial_type;
  int scalar, lower, transpose, conjugate, unit, check, assume, preferred, release_gil;
  if (!PyArg_ParseTuple(args, "OiO&O!n(pppppi)(innn)O!iOOp", &function, &scalar, read_integers,
                        &binding->stack_shape, &PyTuple_Type, &blocks, &binding->input_count,
                        &lower, &transpose, &conjugate, &unit, &check, &assume, &tuning.threads,
                        &tuning.depth_block, &tuning.panel_bytes, &tuning.row_block, &PyTuple_Type,
                        &routines, &preferred, &pack, &partial_type, &release_gil) ||
      !read_blocks(blocks, *binding) || !read_routines(routines, preferred, *binding)) {
    return nullptr;
  }
  binding->function =
      reinterpret_cast<KernelFunction>(PyCapsule_GetPointer(function, kKernelCapsule));
  if (!binding->function) return nullptr;
  binding->job.scalar = static_cast<Scalar>(scalar);
  binding->job.count = 1;
  binding->job.flags = {lower != 0, transpose != 0, conjugate != 0,
                        unit != 0,  check != 0,     static_cast<Assume>(assume)};
  binding->release_gil = release_gil;
  if (pack != Py_None) binding->pack = Ref::share(pack);
  binding->partial_type = Ref::share(partial_type);
  for (const npy_intp length : binding->stack_shape) binding->matrix_count *= length;

  auto* kernel = reinterpret_cast<Kernel*>(type->tp_alloc(type, 0));
  if (!kernel) return nullptr;
  kernel->vectorcall = vectorcall;
  kernel->binding = binding.release();
  return &kernel->ob_base;
}

void destroy(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  delete reinterpret_cast<Kernel*>(self)->binding;
  type->tp_free(self);
  Py_DECREF(type);
}

}  // namespace

PyObject* call_kernel(PyObject* kernel, PyObject* const* inputs, Py_ssize_t count, PyObject* out) {
  const Binding& binding = *reinterpret_cast<Kernel*>(kernel)->binding;
  PyArrayObject* arrays[kMaxOperands] = {};
  Job job = binding.job;
  if (count != binding.input_count) return PyErr_Format(PyExc_TypeError, "wrong operand count");
  for (Py_ssize_t i = 0; i < count; ++i) {
    if (!matches(inputs[i], binding.blocks[i])) {
      return PyErr_Format(PyExc_TypeError, "operand %zd is not what the kernel was made for", i);
    }
    arrays[i] = as_array(inputs[i]);
  }
  Ref results[kMaxOperands];
  for (Py_ssize_t i = count; i < job.operand_count; ++i) {
    if (!out && binding.blocks[i].ndim() == 0) continue;  // A scalar needs no array.
    results[i - count] = out ? Ref::share(out) : allocate(binding.blocks[i]);
    if (!results[i - count]) return nullptr;
    arrays[i] = as_array(results[i - count].get());
  }
  alignas(16) std::byte scalars[kMaxOperands][16];
  for (int i = 0; i < job.operand_count; ++i) {
    job.operands[i].data = arrays[i] ? PyArray_DATA(arrays[i]) : scalars[i];
  }

  StackLoop loop;
  if (!describe(binding, arrays, job, loop)) return call_on_copies(kernel, inputs, count, out);
  DoubtList doubts;
  job.doubts = doubts.receiver();
  const Outcome outcome =
      launch(binding.function, job, loop, binding.item_sizes, binding.release_gil);
  if (outcome == Outcome::kOutOfMemory) return PyErr_NoMemory();
  if (outcome == Outcome::kSuspicious || std::ssize(doubts.numbers()) == binding.matrix_count) {
    Py_RETURN_NONE;
  }
  if (out) return results[0].release();
  PyObject* result = hand_over(binding, job, results);
  return doubts.numbers().empty() ? result : with_doubts(binding, Ref(result), doubts.numbers());
}

PyObject* make_kernel_type() {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Kernel, vectorcall), READONLY, nullptr}, {}};
  static PyType_Slot slots[] = {{Py_tp_new, erased(create)},
                                {Py_tp_dealloc, erased(destroy)},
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
