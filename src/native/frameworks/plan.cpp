#include "frameworks/plan.hpp"

#include <cstring>
#include <optional>

namespace linwise::frameworks {

Plan::Plan(std::string_view text) {
  std::istringstream lines = words_of(text);
  for (std::string line, kind; std::getline(lines, line);) {
    std::istringstream words = words_of(line);
    int dtype;
    words >> kind;
    if (kind == "operand") {
      words >> cores_.emplace_back();
    } else if (kind == "array") {
      Made& made = made_.emplace_back();
      words >> dtype >> made.by_columns >> made.padded_rows >> made.result >> made.is_transposed;
      made.dtype = static_cast<Dtype>(dtype);
      result_count_ = std::max<std::size_t>(result_count_, made.result + 1);
    } else if (kind == "unused") {
      Unused& unused = unused_.emplace_back();
      words >> dtype >> unused.result;
      unused.dtype = static_cast<Dtype>(dtype);
      for (Index size; words >> size;) unused.shape.push_back(size);
      result_count_ = std::max(result_count_, unused.result + 1);
    } else {
      Step& step = steps_.emplace_back(Step{{}, Call(line.substr(line.find(':') + 1))});
      for (Use use; words >> use.array >> use.is_transposed;) step.uses.push_back(use);
    }
  }
}

std::vector<Array> Plan::run(std::span<const Array> operands, const Allocate& allocate,
                             const Original& original, int threads) const {
  std::vector<Array> arrays(operands.begin(), operands.end()), results(result_count_), used;
  arrays.resize(operands.size() + made_.size());
  std::vector<std::int64_t> doubtful;
  std::optional<Shape> common;
  bool has_one_stack = true;
  for (const auto& [uses, call] : steps_) {
    const auto add = [&](Use use) {
      used.push_back(use.is_transposed ? arrays[use.array].transposed() : arrays[use.array]);
    };
    used.clear();
    std::for_each_n(uses.begin(), call.input_count(), add);
    const Shape stack = call.stack_of(used);
    has_one_stack &= stack == (common = common.value_or(stack));
    for (std::size_t i = 0; i < call.result_count(); ++i) {
      const Use use = uses[call.input_count() + i];
      const Made& made = made_[use.array - operands.size()];
      Shape shape = call.result_shape(i, stack);
      if (use.is_transposed != made.is_transposed) std::swap(shape.end()[-2], shape.back());
      Shape padded = shape;
      if (made.padded_rows) padded[stack.size()] = made.padded_rows;
      Array array = Array::dense(nullptr, made.dtype, padded, made.by_columns);
      array.shape = shape;
      array = made.result < 0 ? Array::allocated(array)
                              : results[made.result] = allocate(made.result, array);
      arrays[use.array] = made.is_transposed ? array.transposed() : array;
      add(use);
    }
    const auto more = call.run(used, threads);
    if (2 * std::ssize(more) > product(stack)) return {};
    doubtful.insert(doubtful.end(), more.begin(), more.end());
  }
  std::ranges::sort(doubtful);
  doubtful.erase(std::unique(doubtful.begin(), doubtful.end()), doubtful.end());
  if (!doubtful.empty() && !(has_one_stack && redo(doubtful, *common, operands, results, original)))
    return {};
  for (const auto& [dtype, result, shape] : unused_) {
    const Array& array = results[result] =
        allocate(result, Array::dense(nullptr, dtype, shape, false));
    if (array.bytes()) std::memset(array.data, 0, array.bytes());
  }
  return results;
}

bool Plan::redo(std::span<const std::int64_t> doubtful, const Shape& stack,
                std::span<const Array> operands, std::span<const Array> results,
                const Original& original) const {
  const Shape few{std::ssize(doubtful)};
  std::vector<Array> members;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Array& whole = operands[i];
    Shape shape = few;
    shape.insert(shape.end(), whole.shape.end() - cores_[i], whole.shape.end());
    // PyTorch factors an operand's transpose if it is in C order, so that must stay as it is.
    const bool by_columns = cores_[i] == 2 && !is_dense(whole.shape, whole.strides.data(), false);
    const Array& part = members.emplace_back(
        Array::allocated(Array::dense(nullptr, whole.dtype, shape, by_columns)));
    for (Index k = 0; k < few[0]; ++k) {
      copy(member(whole, cores_[i], stack, doubtful[k]), member(part, cores_[i], few, k));
    }
  }
  const std::vector<Array> redone = original(members);
  if (redone.empty()) return false;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i].data) continue;
    const Index core = results[i].rank() - std::ssize(stack);
    require(redone[i].rank() == core + 1 && redone[i].shape[0] == few[0], "it has another form");
    for (Index k = 0; k < few[0]; ++k) {
      copy(member(redone[i], core, few, k), member(results[i], core, stack, doubtful[k]));
    }
  }
  return true;
}

}  // namespace linwise::frameworks
