// The kernels that compute all the results of one of a framework's ops, for stacks of any length.
//
// interpose/frameworks/plan_text.py writes it, a line for each of these. Arrays are numbered in
// order:
//
//   operand CORE                                 CORE axes are not the stack's.
//   array DTYPE BY_COLUMNS ROWS RESULT TURNED    See `Made`.
//   unused DTYPE RESULT SIZES...                 No step computes it, and it is zeroed.
//   step (ARRAY TURNED)... : DESCRIPTION         See call.hpp.
#pragma once

#include <functional>

#include "frameworks/call.hpp"

namespace linwise::frameworks {

// Takes a result's number, and an array of its form without memory.
using Allocate = std::function<Array(std::size_t, const Array&)>;

inline Array allocate_our_own(std::size_t, const Array& form) { return Array::allocated(form); }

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
    Index padded_rows;   // Unless it is 0, the strides are those of an array with this many.
    Index result;        // Its number, or -1 for an array of our own.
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
