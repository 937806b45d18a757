// Reduces broadcast stack axes to the single one that kernels loop over.
#pragma once

#include <array>

#include "job.hpp"

namespace linwise {

struct StackAxis {
  Index length;
  std::array<Index, kMaxOperands> strides;
  Index number_stride;  // Between the matrices' numbers, which run in C order.
};

class StackLoop {
 public:
  // Axes arrive outermost first. One that continues its neighbour in every operand joins it.
  void add(const StackAxis& axis) {
    if (axis.length == 1) return;
    bool continues = count_ > 0;
    for (int i = 0; continues && i < kMaxOperands; ++i) {
      continues = axes_[count_ - 1].strides[i] == axis.strides[i] * axis.length;
    }
    if (continues) {
      axes_[count_ - 1] = {axes_[count_ - 1].length * axis.length, axis.strides,
                           axis.number_stride};
    } else {
      axes_[count_++] = axis;
    }
  }

  // Gives the kernel the longest axis and walks the others.
  bool run(KernelFunction kernel, Job& job, const std::array<Index, kMaxOperands>& item_sizes) {
    if (count_ > 0) {
      for (int axis = 0; axis + 1 < count_; ++axis) {
        if (axes_[axis].length > axes_[count_ - 1].length) {
          std::swap(axes_[axis], axes_[count_ - 1]);
        }
      }
      const StackAxis& inner = axes_[--count_];
      job.count = inner.length;
      job.doubts.number_stride = inner.number_stride;
      for (int i = 0; i < kMaxOperands; ++i) job.operands[i].stack_stride = inner.strides[i];
    }
    return walk(kernel, job, item_sizes, 0);
  }

 private:
  bool walk(KernelFunction kernel, const Job& job,
            const std::array<Index, kMaxOperands>& item_sizes, int axis) const {
    if (axis == count_) return kernel(job);
    for (Index step = 0; step < axes_[axis].length; ++step) {
      Job slice = job;
      slice.doubts.first_number += step * axes_[axis].number_stride;
      for (int i = 0; i < job.operand_count; ++i) {
        const Index offset = step * axes_[axis].strides[i] * item_sizes[i];
        slice.operands[i].data = static_cast<char*>(job.operands[i].data) + offset;
      }
      if (!walk(kernel, slice, item_sizes, axis + 1)) return false;
    }
    return true;
  }

  std::array<StackAxis, 64> axes_;  // NumPy's limit on dimensions.
  int count_ = 0;
};

}  // namespace linwise
