#pragma once

#include <chrono>

namespace linwise {

inline double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

template <class Body>
double seconds_for(Body body) {
  const double start = seconds_now();
  body();
  return seconds_now() - start;
}

}  // namespace linwise
