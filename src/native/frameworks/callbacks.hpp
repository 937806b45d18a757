// The gate's questions and reports to Python. Any thread may make them, and holds no GIL after.
#pragma once

#include <optional>

#include "executor/meter.hpp"
#include "frameworks/invocation.hpp"
#include "frameworks/plan.hpp"

namespace linwise::frameworks {

// The `Verdict` of interpose/frameworks/server.py.
struct Verdict {
  std::optional<Plan> plan;  // Without one the original serves.
  Meter* meter = nullptr;
  PyObject* given = nullptr;  // It keeps the meter alive.

  ~Verdict();
  bool is_retired() const { return meter && meter->is_retired(); }
};

struct Observation {
  double seconds, routed_seconds;
  std::vector<Array> ours, theirs;  // For a comparison in which both gave results.
};

// While there is one, this thread's calls go straight to their originals.
class Ungated {
 public:
  Ungated() { ++depth_; }
  ~Ungated() { --depth_; }
  Ungated(const Ungated&) = delete;
  static bool is_on() { return depth_ > 0; }

 private:
  static inline thread_local int depth_ = 0;
};

// False during linwise's own work, and once Python has begun to exit.
bool may_ask();

// Null if Python has no answer just now. It must hold for the size class of `length`, the first
// axis of the stacks, unless that is 0.
std::shared_ptr<const Verdict> ask_for_verdict(Invocation& call, Index length, bool is_large);
void report(const Verdict& verdict, const Observation& seen);

// For Python; _frameworks.pyi describes them.
PyObject* set_callbacks(PyObject*, PyObject* args);
PyObject* stop_callbacks(PyObject*, PyObject*);

}  // namespace linwise::frameworks
