// A program may give its threads as little as 32 KiB of stack. Work that could overflow what is
// left moves to a thread of ours, while the caller waits.
#pragma once

#include "executor/python.hpp"
#include "system.hpp"

namespace linwise {

constexpr std::size_t kStackForOurKernels = 48 << 10;
// OpenBLAS's threaded routines keep a table of over 512 KiB on the stack.
constexpr std::size_t kStackForLibraries = 768 << 10;

bool has_stack_room(std::size_t bytes);

template <class Body>
void run_on_roomy_stack(Body body) {
  if (!run_on_new_stack(8 << 20, body)) body();
}

// call_with_room(function, *args); see _native.pyi.
PyObject* call_with_room(PyObject* module, PyObject* const* args, Py_ssize_t count);

}  // namespace linwise
