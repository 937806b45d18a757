// Runs a kernel over its stack: outside the GIL if it is long, and with enough stack for it.
#pragma once

#include <mutex>
#include <vector>

#include "executor/stack_loop.hpp"

namespace linwise {

class DoubtList {
 public:
  Doubts receiver() { return {add, this, 0, 0}; }
  const std::vector<Index>& numbers() const { return numbers_; }

 private:
  static void add(void* list, Index number) {
    auto& self = *static_cast<DoubtList*>(list);
    const std::lock_guard lock(self.mutex_);
    self.numbers_.push_back(number);
  }

  std::mutex mutex_;
  std::vector<Index> numbers_;
};

enum class Outcome { kDone, kSuspicious, kOutOfMemory };

Outcome launch(KernelFunction kernel, Job& job, StackLoop& loop,
               const std::array<Index, kMaxOperands>& item_sizes, bool release_gil);

}  // namespace linwise
