// A kernel inside a framework. It runs without Python.
//
// Saved graphs hold its description, so later releases must go on reading this:
//
//   KERNEL INPUTS RESULTS  (ROWS COLS BY_COLUMNS for each of those)  (NAME VALUE for each option)
//
// A side of -1 is an axis that the array lacks. Stacks may have any shapes that broadcast.
#pragma once

#include <limits>
#include <sstream>
#include <string_view>

#include "export.hpp"
#include "frameworks/array.hpp"

namespace linwise::frameworks {

constexpr int kAnyThreads = std::numeric_limits<int>::max();

// Before any call is described.
void offer(const char* name, const Exported* kernel);
void limit_threads(int most);

std::istringstream words_of(std::string_view text);

// It throws `std::invalid_argument` for what does not fit, and `std::bad_alloc`.
class Call {
 public:
  explicit Call(std::string_view description);

  // Each description is read once, and kept.
  static const Call& described_by(std::string_view description);

  std::size_t input_count() const { return input_count_; }
  std::size_t result_count() const { return forms_.size() - input_count_; }

  // For a graph, in which an input is dense and in the order that is described.
  Array input(std::size_t number, void* data, Dtype dtype, const Shape& shape) const;

  Shape stack_of(std::span<const Array> inputs) const;
  Shape result_shape(std::size_t result, Shape stack) const;

  // Takes the inputs and then the results, whose matrices are dense by rows or by columns, though a
  // conversion allows gaps. Returns the numbers of the matrices that it doubts.
  std::vector<std::int64_t> run(std::span<const Array> arrays, int threads = kAnyThreads) const;

 private:
  struct Form {
    Index rows, cols;
    bool by_columns;  // The only order in which the kernel can write it.

    Index core() const { return (rows >= 0) + (cols >= 0); }
    Shape sides() const;
    Operand as_it_lies(const Array& array) const;
    Operand as_it_is_written(const Array& array) const;
  };

  const Exported* kernel_;
  std::size_t input_count_;
  std::vector<Form> forms_;
  std::shared_ptr<const void> options_;
  Tuning tuning_;
};

}  // namespace linwise::frameworks
