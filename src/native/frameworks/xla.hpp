// Handlers of custom calls, for XLA's foreign function interface on the CPU. Each returns XLA's
// error, or null.
#pragma once

#include <string>

namespace linwise::frameworks::xla {

struct Frame;
using Handler = void* (*)(Frame*);

// Its attribute is a call's description. After that call's results come two more, of 32-bit
// integers: the numbers of the doubtful matrices, padded with the last of them, and their count.
void* run_kernel(Frame* frame);

// The gate in front of one of JAX's handlers for LAPACK. It takes that handler's buffers and
// attributes, and last the handler's name. No result may share an operand's memory.
void* run_at_gate(Frame* frame);

// Before any such call.
void add_original(const std::string& name, Handler handler);

}  // namespace linwise::frameworks::xla
