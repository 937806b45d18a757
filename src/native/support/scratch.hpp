// Temporary memory with stack discipline, from a per-thread arena when it fits.
#pragma once

#include <cstddef>

#include "support/matrix.hpp"

namespace linwise {

class ScratchBytes {
 public:
  explicit ScratchBytes(std::size_t bytes);
  ~ScratchBytes();
  ScratchBytes(const ScratchBytes&) = delete;
  ScratchBytes& operator=(const ScratchBytes&) = delete;

 protected:
  std::byte* start_;  // Aligned to a cache line.

 private:
  std::byte** arena_top_;  // Null if the memory is our own.
};

template <class T>
class Scratch : ScratchBytes {
 public:
  explicit Scratch(Index count) : ScratchBytes(count * sizeof(T)) {}
  T* data() const { return reinterpret_cast<T*>(start_); }
  T& operator[](Index i) const { return data()[i]; }
};

// A column-major matrix whose columns start on cache lines, an odd number of lines apart so that
// they spread over all cache sets.
template <class T>
class ScratchMatrix {
 public:
  ScratchMatrix(Index rows, Index cols)
      : memory_(stride(rows) * cols), view{memory_.data(), rows, cols, 1, stride(rows)} {}

 private:
  static constexpr Index kPerLine = 64 / sizeof(T);
  static Index stride(Index rows) { return (ceil_div(rows, kPerLine) | 1) * kPerLine; }
  Scratch<T> memory_;

 public:
  const Matrix<T> view;
};

}  // namespace linwise
