#include "executor/binding.hpp"

#include <algorithm>

namespace linwise {
namespace {

// Each reader is a converter for `PyArg_ParseTuple`: it returns 0 once an exception is set.

int read_integers(PyObject* sequence, void* target) {
  npy_intp values[NPY_MAXDIMS];
  const int count = PyArray_IntpFromSequence(sequence, values, NPY_MAXDIMS);
  if (count < 0) return 0;
  static_cast<std::vector<npy_intp>*>(target)->assign(values,
                                                      values + std::min(count, NPY_MAXDIMS));
  return 1;
}

int read_kernel(PyObject* capsule, void* target) {
  const void* kernel = PyCapsule_GetPointer(capsule, kKernelCapsule);
  *static_cast<const Exported**>(target) = static_cast<const Exported*>(kernel);
  return kernel != nullptr;
}

int read_scalar(PyObject* dtype, void* target) {
  constexpr std::array kTypes = {NPY_FLOAT, NPY_DOUBLE, NPY_CFLOAT, NPY_CDOUBLE};
  for (std::size_t i = 0; PyArray_DescrCheck(dtype) && i < kTypes.size(); ++i) {
    *static_cast<Scalar*>(target) = static_cast<Scalar>(i);
    if (reinterpret_cast<PyArray_Descr*>(dtype)->type_num == kTypes[i]) return 1;
  }
  PyErr_Format(PyExc_TypeError, "the kernels have no %R", dtype);
  return 0;
}

bool read_options(PyObject* dict, Options& options) {
  PyObject *key, *value;
  for (Py_ssize_t position = 0; PyDict_Next(dict, &position, &key, &value);) {
    const bool is_text = PyUnicode_Check(value);
    const char *name = PyUnicode_AsUTF8(key), *text = is_text ? PyUnicode_AsUTF8(value) : "";
    const double number = is_text || !name ? 0 : PyFloat_AsDouble(value);
    if (PyErr_Occurred()) return false;
    options.given.push_back({name, text, number});
  }
  return true;
}

bool read_block(PyObject* tuple, Binding& binding) {
  Block& block = binding.blocks.emplace_back();
  PyObject* dtype;
  int has_rows, has_cols;
  if (!PyArg_ParseTuple(tuple, "O!O&O&pp", &PyArrayDescr_Type, &dtype, read_integers, &block.shape,
                        read_integers, &block.strides, &has_rows, &has_cols)) {
    return false;
  }
  block.dtype = Ref::share(dtype);
  block.has_rows = has_rows;
  block.has_cols = has_cols;
  Operand& operand = binding.operands.emplace_back();
  operand.item_size = PyDataType_ELSIZE(block.descr());
  operand.rows = has_rows ? block.shape[block.stack_ndim()] : 1;
  operand.cols = has_cols ? block.shape.back() : 1;
  // NumPy allocates faster if it is left to work out C order.
  if (std::is_sorted(block.strides.rbegin(), block.strides.rend())) block.strides.clear();
  return true;
}

bool read_lapack(PyObject* pair, Lapack& lapack) {
  PyObject* capsules;
  const char* preferred;
  if (!PyArg_ParseTuple(pair, "Os", &capsules, &preferred)) return false;
  for (std::size_t i = 0; i < kRoutineNames.size(); ++i) {
    const Ref capsule(PyMapping_GetItemString(capsules, kRoutineNames[i]));
    if (!capsule) return false;
    lapack.routines[i] = PyCapsule_GetPointer(capsule.get(), PyCapsule_GetName(capsule.get()));
    if (!lapack.routines[i]) return false;
  }
  lapack.preferred = Options::position_of<Routine>(preferred, kRoutineNames);
  return true;
}

Tuning tuning_from(const Options& given) {
  Tuning tuning;
  given.read_if_given("threads", tuning.threads);
  given.read_if_given("depth_block", tuning.depth_block);
  given.read_if_given("panel_bytes", tuning.panel_bytes);
  given.read_if_given("row_block", tuning.row_block);
  return tuning;
}

bool read_into(Binding& binding, PyObject* args) {
  PyObject *blocks, *own_dict, *tuning_dict, *lapack, *partial_type;
  Py_ssize_t input_count;
  int release_gil;
  Options own, tuning;
  if (!PyArg_ParseTuple(args, "O&O&O!nO!O!OOp", read_kernel, &binding.kernel, read_integers,
                        &binding.stack_shape, &PyTuple_Type, &blocks, &input_count, &PyDict_Type,
                        &own_dict, &PyDict_Type, &tuning_dict, &lapack, &partial_type,
                        &release_gil) ||
      !read_options(own_dict, own) || !read_options(tuning_dict, tuning) ||
      (lapack != Py_None && !read_lapack(lapack, binding.lapack.emplace()))) {
    return false;
  }
  if (input_count < 1 || input_count >= PyTuple_GET_SIZE(blocks)) {
    throw std::invalid_argument("a kernel needs an input and a result");
  }
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(blocks); ++i) {
    if (!read_block(PyTuple_GET_ITEM(blocks, i), binding)) return false;
  }
  if (!read_scalar(binding.blocks[0].dtype.get(), &binding.scalar)) return false;
  binding.input_count = input_count;
  const std::string reason =
      binding.kernel->objection(binding.scalar, {binding.operands.data(), binding.input_count});
  if (!binding.lapack && !reason.empty()) throw std::invalid_argument(reason);
  binding.options = binding.kernel->read_options(own);
  binding.tuning = tuning_from(tuning);
  binding.release_gil = release_gil;
  binding.partial_type = Ref::share(partial_type);
  for (const npy_intp length : binding.stack_shape) binding.matrix_count *= length;
  return true;
}

}  // namespace

std::unique_ptr<Binding> read_binding(PyObject* args) {
  auto binding = std::make_unique<Binding>();
  return read_into(*binding, args) ? std::move(binding) : nullptr;
}

PyObject* objection(PyObject*, PyObject* args) {
  return translating([&]() -> PyObject* {
    const Exported* kernel;
    Scalar scalar;
    PyObject* sizes;
    if (!PyArg_ParseTuple(args, "O&O&O!", read_kernel, &kernel, read_scalar, &scalar, &PyTuple_Type,
                          &sizes)) {
      return nullptr;
    }
    std::vector<Operand> inputs(PyTuple_GET_SIZE(sizes));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!PyArg_ParseTuple(PyTuple_GET_ITEM(sizes, i), "nn", &inputs[i].rows, &inputs[i].cols)) {
        return nullptr;
      }
    }
    const std::string reason = kernel->objection(scalar, inputs);
    return reason.empty() ? Py_NewRef(Py_None) : PyUnicode_FromString(reason.c_str());
  });
}

}  // namespace linwise
