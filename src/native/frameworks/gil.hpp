// Running Python from a thread of a framework's.
#pragma once

#include <functional>

namespace linwise::frameworks {

// These two need the GIL. The second waits for the threads that are inside `with_gil`: once Python
// is exiting it ends a thread that asks for the GIL, which a framework does not survive.
void open_python();
void close_python();
bool is_python_open();

// It does nothing if Python is closed, or if the thread that has the GIL seems to be waiting for
// this one, as TensorFlow Lite's converter does.
void with_gil(const std::function<void()>& body);

}  // namespace linwise::frameworks
