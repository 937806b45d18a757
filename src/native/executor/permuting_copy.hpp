// Copies an array whose axes lie in another order. NumPy pays for each run along the last axis, and
// a contraction's are often 2 or 3 long. This finds the offsets of a whole block of axes once.
#pragma once

#include <cstring>
#include <vector>

#include "executor/pool.hpp"
#include "executor/python.hpp"

namespace linwise {

class PermutingCopy {
 public:
  static constexpr npy_intp kLongestRun = 16;  // NumPy is as fast on longer ones.

  // The target's axes go from the slowest in memory to the fastest.
  PermutingCopy(PyArrayObject* source, PyArrayObject* target)
      : source_(source), target_(target), outer_axes_(PyArray_NDIM(source)), block_{{0, 0}} {
    while (outer_axes_ > 0 && std::ssize(block_) * PyArray_DIM(source, outer_axes_ - 1) <= kBlock) {
      const Index inner = std::ssize(block_), axis = --outer_axes_;
      for (Index step = 1; step < PyArray_DIM(source, axis); ++step) {
        for (Index k = 0; k < inner; ++k) block_.push_back(moved(block_[k], axis, step));
      }
    }
  }

  void run(int threads) {
    blocks_ = PyArray_SIZE(source_) / std::ssize(block_);
    parts_ = std::clamp<Index>(PyArray_SIZE(source_) / kEntriesPerThread, 1, threads);
    const TaskFunction part = PyArray_ITEMSIZE(source_) == 4   ? copy_part<4>
                              : PyArray_ITEMSIZE(source_) == 8 ? copy_part<8>
                                                               : copy_part<16>;
    parts_ == 1 ? part(this, 0) : run_tasks(parts_, threads, part, this);
  }

 private:
  static constexpr Index kBlock = 1024, kEntriesPerThread = 16'000;

  struct Offsets {
    Index from, to;
  };

  Offsets moved(Offsets at, Index axis, Index steps) const {
    return {at.from + steps * PyArray_STRIDE(source_, axis),
            at.to + steps * PyArray_STRIDE(target_, axis)};
  }

  template <std::size_t Bytes>
  static void copy_part(void* context, Index part) {
    const PermutingCopy& self = *static_cast<PermutingCopy*>(context);
    const int last = self.outer_axes_ - 1;
    const Index length = last < 0 ? 1 : PyArray_DIM(self.source_, last);
    const Offsets step = last < 0 ? Offsets{} : self.moved({}, last, 1);
    const std::span<const Offsets> block = self.block_;
    const Index end = self.blocks_ * (part + 1) / self.parts_;
    for (Index number = self.blocks_ * part / self.parts_; number < end;) {
      Offsets start{};
      for (Index axis = last, rest = number; axis >= 0; rest /= PyArray_DIM(self.source_, axis--)) {
        start = self.moved(start, axis, rest % PyArray_DIM(self.source_, axis));
      }
      const char* from = PyArray_BYTES(self.source_) + start.from;
      char* to = PyArray_BYTES(self.target_) + start.to;
      const Index count = std::min(end - number, length - number % length);
      for (Index k = 0; k < count; ++k) {
        for (const Offsets& entry : block) {
          std::memcpy(to + k * step.to + entry.to, from + k * step.from + entry.from, Bytes);
        }
      }
      number += count;
    }
  }

  PyArrayObject *source_, *target_;
  int outer_axes_;
  std::vector<Offsets> block_;
  Index blocks_ = 0, parts_ = 1;
};

// copy_into(threads, target, source); see _native.pyi.
inline PyObject* copy_into(PyObject*, PyObject* args) {
  PyArrayObject *target, *source;
  int threads;
  if (!PyArg_ParseTuple(args, "iO!O!", &threads, &PyArray_Type, &target, &PyArray_Type, &source)) {
    return nullptr;
  }
  const int ndim = PyArray_NDIM(source), type = PyArray_TYPE(source);
  const bool is_ours =
      (type == NPY_FLOAT || type == NPY_DOUBLE || type == NPY_CFLOAT || type == NPY_CDOUBLE) &&
      PyArray_EquivArrTypes(source, target) && PyArray_SAMESHAPE(source, target) &&
      PyArray_ISWRITEABLE(target) && PyArray_SIZE(source) > 0 && ndim > 0 &&
      PyArray_DIM(source, ndim - 1) <= PermutingCopy::kLongestRun;
  if (!is_ours) return PyArray_CopyInto(target, source) < 0 ? nullptr : Py_NewRef(Py_None);
  return translating([&] {
    PermutingCopy(source, target).run(std::max(threads, 1));
    Py_RETURN_NONE;
  });
}

}  // namespace linwise
