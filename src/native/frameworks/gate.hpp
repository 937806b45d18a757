// Decides, for each call of a framework's CPU kernel, between that original and a plan of ours.
//
// Python is asked once for each kind of call. After that, a call needs neither it nor the GIL.
#pragma once

#include "frameworks/invocation.hpp"

namespace linwise::frameworks {

// For a program's own calls. interpose/frameworks/gate.py has the same numbers.
enum class Mode { kOff, kRoute, kProfile, kCompare };

// It forgets what has been decided.
void set_mode(Mode mode);

// If not, the caller should go straight to the original.
bool is_gated(int owner);

// The call gets its results, one way or the other.
void serve(Invocation& call);

}  // namespace linwise::frameworks
