// A program may give its threads as little as 32 KiB of stack. Work that could overflow what is
// left moves to a thread of ours, while the caller waits.
#pragma once

#include "system.hpp"

namespace linwise {

constexpr std::size_t kStackForOurKernels = 48 << 10;
// OpenBLAS's threaded routines keep a table of over 512 KiB on the stack.
constexpr std::size_t kStackForLibraries = 768 << 10;
constexpr std::size_t kLargeStack = 8 << 20;

inline bool has_stack_left(std::size_t bytes) {
  thread_local const std::uintptr_t floor = stack_floor();
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - floor >= bytes;
}

template <class Body>
void run_on_large_stack(Body body) {
  if (!run_on_new_stack(kLargeStack, body)) body();
}

}  // namespace linwise
