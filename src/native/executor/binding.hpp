// A kernel with everything about its task that stays the same from call to call.
#pragma once

#include <optional>
#include <vector>

#include "executor/python.hpp"
#include "export.hpp"

namespace linwise {

// An input or result as the problem describes it; see `Block` in tasks/blocks.py.
struct Block {
  Ref dtype;
  std::vector<npy_intp> shape, strides;  // A result's strides, unless it is in C order.
  bool has_rows, has_cols, by_columns;

  PyArray_Descr* descr() const { return reinterpret_cast<PyArray_Descr*>(dtype.get()); }
  int ndim() const { return static_cast<int>(shape.size()); }
  int stack_ndim() const { return ndim() - has_rows - has_cols; }
};

struct Binding {
  const Exported* kernel;
  std::shared_ptr<const void> options;
  Scalar scalar;
  Tuning tuning;
  std::optional<Lapack> lapack;
  std::vector<npy_intp> stack_shape;
  Index matrix_count = 1;
  std::vector<Block> blocks;
  std::vector<Operand> operands;  // One for each block, with its sizes alone.
  std::size_t input_count;
  double load;  // The work, in units of the least that is worth releasing the GIL for.
  Ref partial_type;
  bool is_for_tensors = false;  // Its large results then come from the `Recycler`.

  // Why the kernel cannot take these sizes, or nothing.
  std::string objection() const;
  bool has_sizes_of(std::span<PyObject* const> inputs) const;
  // For others of its size class: each size of a result follows the input's size that it equals.
  // Null if the inputs are larger, or have sizes that differ where the binding's are equal.
  std::shared_ptr<const Binding> resized_to(std::span<PyObject* const> inputs) const;
};

// From the arguments of `Kernel` in _native.pyi. Null if an exception has been set.
std::unique_ptr<Binding> read_binding(PyObject* args);

// objection(kernel, dtype, sizes); see _native.pyi.
PyObject* objection(PyObject* module, PyObject* args);

}  // namespace linwise
