// linwise checks its candidates against NumPy and SciPy, times them, and leaves them the last word.
// So while a thread works for linwise, none of its calls is routed.
#pragma once

#include "executor/python.hpp"

namespace linwise {

inline thread_local int own_work_depth = 0;

struct OwnWork {
  OwnWork() { ++own_work_depth; }
  ~OwnWork() { --own_work_depth; }
  OwnWork(const OwnWork&) = delete;
};

// Nor is anything routed while Python shuts down, when the planner's modules may be gone.
inline bool may_route() { return own_work_depth == 0 && Py_IsInitialized(); }

// Each extension has its own copy of the above, so others ask through this.
inline constexpr char kMayRouteCapsule[] = "linwise._native.may_route_natively";

}  // namespace linwise
