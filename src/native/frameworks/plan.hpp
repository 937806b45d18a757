// The kernels that compute all the results of one of a framework's ops, for stacks of any length.
//
// interpose/frameworks/plans.py writes it, a line for each of these. Arrays are numbered in order:
//
//   operand CORE                                   the number of its axes that are not the stack's
//   array DTYPE BY_COLUMNS RESULT IS_TRANSPOSED    RESULT is -1 for an array of our own
//   unused DTYPE RESULT SIZES...                   a result that no step computes; it is zeroed
//   step (ARRAY IS_TRANSPOSED)... : DESCRIPTION    see call.hpp
#pragma once

#include <functional>

#include "frameworks/call.hpp"

namespace linwise::frameworks {

// Takes a result's number, its dtype and shape, and whether its matrices are by columns.
using Allocate = std::function<Array(std::size_t, Dtype, const Shape&, bool)>;

inline Array allocate_our_own(std::size_t, Dtype dtype, const Shape& shape, bool by_columns) {
  return Array::allocated(dtype, shape, by_columns);
}

// The framework's results for other operands, or nothing if it cannot give them.
using Original = std::function<std::vector<Array>(std::span<const Array>)>;

class Plan {
 public:
  explicit Plan(std::string_view text);

  // The results, by their numbers. `original` redoes a few doubtful matrices. Without results, the
  // original needs the whole call.
  std::vector<Array> run(std::span<const Array> operands, const Allocate& allocate,
                         const Original& original, int threads) const;

 private:
  struct Made {
    Dtype dtype;
    bool by_columns;
    Index result;
    bool is_transposed;  // The result is this array's transpose. `by_columns` is the result's.
  };
  struct Unused {
    Dtype dtype;
    std::size_t result;
    Shape shape;
  };
  struct Use {
    std::size_t array;
    bool is_transposed;
  };
  struct Step {
    std::vector<Use> uses;
    Call call;
  };

  bool redo(std::span<const std::int64_t> doubtful, const Shape& stack,
            std::span<const Array> operands, std::span<const Array> results,
            const Original& original) const;

  std::vector<Index> cores_;
  std::vector<Made> made_;
  std::vector<Unused> unused_;
  std::vector<Step> steps_;
  std::size_t result_count_ = 0;
};

}  // namespace linwise::frameworks
