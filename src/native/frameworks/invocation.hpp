// One call of a framework's own CPU kernel, the original, as the gate sees it in any framework.
#pragma once

#include "frameworks/call.hpp"

namespace linwise::frameworks {

constexpr std::size_t kMostOperands = 3, kMostFlags = 4, kMostAxes = 8;

// The original's names, for Python. Its address stands for it in a key.
struct Site {
  std::string framework, name;
};

// An operand, described without allocating.
struct View {
  void* data;
  Dtype dtype;  // Also `kOther` for a tensor that is more than its memory.
  Index rank;
  std::array<std::int64_t, kMostAxes> shape, strides;

  std::span<const std::int64_t> sizes() const { return {shape.data(), std::size_t(rank)}; }

  // Without strides it is dense.
  void set_axes(std::span<const std::int64_t> sizes, const std::int64_t* given, bool by_columns) {
    if (sizes.size() > kMostAxes) dtype = Dtype::kOther, sizes = {};
    rank = std::ssize(sizes);
    for (Index axis = rank - 1, stride = 1; axis >= 0; stride *= sizes[axis--]) {
      shape[axis] = sizes[axis], strides[axis] = given ? given[axis] : stride;
    }
    if (by_columns && rank > 1) strides[rank - 2] = 1, strides[rank - 1] = shape[rank - 2];
  }

  Array array() const {
    return {data, dtype, {&shape[0], &shape[0] + rank}, {&strides[0], &strides[0] + rank}, {}};
  }
};

class Invocation {
 public:
  const Site* site;
  // The number of the planner that traced it, or 0 for a program's own call.
  int owner = 0;
  std::array<std::uint64_t, kMostFlags> flags{};

  std::span<const View> operands() const { return {operands_.data(), operand_count_}; }

  std::vector<Array> arrays() const {
    std::vector<Array> all;
    for (const View& x : operands()) all.push_back(x.array());
    return all;
  }

  virtual int most_threads() const { return kAnyThreads; }

  // Room for a result of that form. The framework gets it only with `hand_over`.
  virtual Array allocate(std::size_t result, const Array& form) = 0;
  virtual void hand_over() = 0;

  // Its results and errors go to the framework, as if there were no gate.
  virtual void run_original() = 0;
  // Afterwards: those results, or nothing if it failed.
  virtual std::vector<Array> original_results() = 0;
  // Its results for other operands with the same flags, or nothing if it fails or cannot be asked.
  virtual std::vector<Array> original_on(std::span<const Array>) { return {}; }

 protected:
  explicit Invocation(const Site* original) : site(original) {}
  ~Invocation() = default;

  View& add_operand() { return operands_.at(operand_count_++); }

 private:
  std::size_t operand_count_ = 0;
  std::array<View, kMostOperands> operands_;
};

}  // namespace linwise::frameworks
