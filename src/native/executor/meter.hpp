// A route's counters. Python owns them, as an array, and calls update them with or without the GIL.
// An update that is lost to another thread only moves a review by a call.
#pragma once

#include <atomic>
#include <cstdint>

#include "executor/python.hpp"

namespace linwise {

template <class T>
class Relaxed {
 public:
  operator T() const { return value_.load(std::memory_order_relaxed); }
  void operator=(T value) { value_.store(value, std::memory_order_relaxed); }

 private:
  std::atomic<T> value_;
};

// See `new_meter` in executor/route.py.
class Meter {
 public:
  static Meter* in(PyObject* array) { return static_cast<Meter*>(PyArray_DATA(as_array(array))); }

  bool is_due() const { return calls_ >= review_at_; }
  bool is_retired() const { return review_at_ < 0; }
  void count() { calls_ = calls_ + 1; }

 private:
  Relaxed<std::int64_t> calls_, review_at_;
};

}  // namespace linwise
