// Counters that Python owns, as arrays, and that calls update with or without the GIL. An update
// that is lost to another thread only moves a decision by a call.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "executor/python.hpp"

namespace linwise {

template <class T>
class Loose {
 public:
  operator T() const { return value_.load(std::memory_order_relaxed); }
  void operator=(T value) { value_.store(value, std::memory_order_relaxed); }

 private:
  std::atomic<T> value_;
};

template <class Counters>
Counters* counters_in(PyObject* array) {
  return static_cast<Counters*>(PyArray_DATA(as_array(array)));
}

// A route's; see `new_meter` in executor/route.py.
class Meter {
 public:
  bool is_due() const { return calls_ >= review_at_; }
  bool is_retired() const { return review_at_ < 0; }
  void count() { calls_ = calls_ + 1; }

  // A routed call that ends in doubt is computed twice. Each doubt doubles the number of calls that
  // then go straight to the original, so a program full of them loses under 1%.
  bool skips_a_turn() { return pause_ > 0 && (pause_ = pause_ - 1, true); }
  void note_outcome(bool was_in_vain) {
    if (was_in_vain) pause_ = std::int64_t{penalty_};
    penalty_ = was_in_vain ? std::min<std::int64_t>(2 * penalty_ + 1, 255) : penalty_ * 3 / 4;
  }

 private:
  Loose<std::int64_t> calls_, review_at_, pause_, penalty_;
};

// See executor/turnstile.py.
class Turnstile {
 public:
  // Takes a rough time for the original on a call that has no route.
  bool admits(double seconds) {
    const double credit = credit_;
    if (credit < 0) credit_ = std::min(credit + seconds, 0.0);
    return credit + seconds >= 0;
  }

 private:
  Loose<double> credit_;
};

}  // namespace linwise
