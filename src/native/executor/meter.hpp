// Counters that Python owns, as arrays, and that calls update with or without the GIL. An update
// that is lost to another thread only moves a decision by a call.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "executor/clock.hpp"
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

// How long a BLAS's idle threads spin, as in backends/__init__.py.
constexpr double kSpinSeconds = 0.13;

// When `@` last left NumPy a product for which it wakes its threads.
inline Loose<double> numpy_pool_woken_at;

// See executor/turnstile.py.
class Turnstile {
 public:
  bool is_open() const { return credit_ >= 0; }
  void pay(double seconds) { credit_ = std::min(credit_ + seconds, 0.0); }

  // Two pools that spin at once stall each other for far longer than planning takes.
  bool original_would_collide() const {
    return has_other_pool_ != 0 && seconds_now() < numpy_pool_woken_at + kSpinSeconds;
  }

 private:
  Loose<double> credit_, has_other_pool_;
};

// See executor/duel.py.
class Duel {
 public:
  bool has_started() const { return ours_ > 0; }

  // While the original leads, we get one call after 4 of its calls, then after 16, and so on.
  bool is_originals_turn() {
    constexpr double kOursFirst = 3;
    if (!original_leads()) return false;
    calls_ = calls_ + 1;
    if (calls_ < kOursFirst) return false;
    streak_ = streak_ + 1;
    if (streak_ <= 4 * std::max<double>(last_streak_, 1)) return true;
    last_streak_ = std::min<double>(streak_, 64), streak_ = 0;
    return false;
  }

  void note_ours(double seconds) {
    if (original_leads()) {
      ours_ = seconds;
    } else if (seconds_now() - seconds > quiet_at_) {
      ours_ = blended(ours_, seconds);
    }
  }

  // Its threads now spin for a while, which is no reason to think less of ours.
  void note_original(double seconds) {
    theirs_ = theirs_ > 0 ? blended(theirs_, seconds) : seconds;
    quiet_at_ = seconds_now() + kSpinSeconds;
  }

 private:
  bool original_leads() const { return theirs_ < ours_; }
  static double blended(double usual, double latest) {
    return usual + (std::min(latest, 2 * usual) - usual) / 4;
  }

  Loose<double> ours_, theirs_, calls_, quiet_at_, streak_, last_streak_;
};

}  // namespace linwise
