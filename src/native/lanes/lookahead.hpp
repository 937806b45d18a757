// A group's operands arrive and leave in bursts, between which memory would stand idle. So the next
// group's are fetched a little at a time, between the steps of this group's arithmetic.
#pragma once

#include "support/matrix.hpp"

namespace linwise::lanes {

class Lookahead {
 public:
  // For `count` matrices from `first`, in about this many steps.
  void start(const Job& job, Index first, Index count, Index steps) {
    count = std::min(count, job.count - first);
    Index bytes = 0;
    ranges_ = 0;
    for (const Operand& operand : job.operands) {
      const Index each = operand.rows * operand.cols * operand.item_size;
      const bool is_dense = operand.stack_stride * operand.item_size == each;
      if (count <= 0 || !is_dense || each < kLeastBytes || ranges_ == kMostRanges) continue;
      const char* const data = static_cast<const char*>(operand.data) + first * each;
      waiting_[ranges_++] = {data, data + count * each};
      bytes += count * each;
    }
    bytes_a_step_ = ceil_div(bytes, steps);
  }

  void step() {
    for (Index left = bytes_a_step_; ranges_ > 0 && left > 0; left -= kCacheLine) {
      Range& range = waiting_[ranges_ - 1];
      __builtin_prefetch(range.next, 0, 2);
      if ((range.next += kCacheLine) >= range.end) --ranges_;
    }
  }

 private:
  static constexpr Index kCacheLine = 64, kMostRanges = 4;
  static constexpr Index kLeastBytes =
      256;  // The processor keeps up with smaller matrices by itself.

  struct Range {
    const char *next, *end;
  };
  Range waiting_[kMostRanges];
  Index ranges_ = 0, bytes_a_step_ = 0;
};

}  // namespace linwise::lanes
