// Runs a kernel over its stack: outside the GIL if it is long, and with enough stack for it.
#pragma once

#include "executor/binding.hpp"
#include "executor/stack_loop.hpp"

namespace linwise {

// Throws `std::bad_alloc`, with the GIL held.
void launch(const Binding& binding, Job& job, StackLoop& loop);

}  // namespace linwise
