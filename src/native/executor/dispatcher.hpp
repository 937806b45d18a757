// `Dispatcher`: the callable behind `planner.<op>`, and the executor's hit path.
#pragma once

#include "executor/python.hpp"

namespace linwise {

PyObject* make_dispatcher_type();

}  // namespace linwise
