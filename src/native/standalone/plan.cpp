// Runs a C plan: the tuned kernel, and then the careful one on whatever that doubted.
#include "standalone/plan.hpp"

#include <new>

#include "executor/pool.hpp"
#include "executor/stack_loop.hpp"
#include "export.hpp"
#include "instruction_sets.hpp"
#include "row_order.hpp"
#include "stack_room.hpp"
#include "standalone/arrays.hpp"
#include "support/parallel.hpp"

namespace linwise::standalone {
namespace {

constexpr std::size_t kMostArrays = 7;  // Those of lstsq, and the statuses.

const Exported& widest_runnable(List<Build> builds) {
  for (const Build& build : builds) {
    for (const std::string_view name : runnable_instruction_sets()) {
      if (name == build.instruction_set) return *build.kernel;
    }
  }
  return *builds.end()[-1].kernel;
}

struct Bound {
  const Exported& kernel;
  std::shared_ptr<const void> options;
  Bound(const Exported& kernel, const Options& given)
      : kernel(kernel), options(kernel.read_options(given)) {}
};

class Runner {
 public:
  explicit Runner(const Plan& plan) : Runner(plan, options_in(plan)) {}

  int operator()(const void* const* pointers) const {
    void *callers[kMostArrays], *kernels[kMostArrays];
    for (std::size_t i = 0; i < last_; ++i) {
      if (!pointers[i] && arrays_[i].parts) return plan_.null_pointer;
      kernels[i] = callers[i] = const_cast<void*>(pointers[i]);
    }
    SmallArray<Status, 256> statuses(count_);
    kernels[last_] = callers[last_] = statuses.data();
    std::vector<std::unique_ptr<std::byte[]>> copies;
    if (is_staged_ || has_overlap(callers)) copy_in(callers, kernels, copies);

    const std::span seen(static_cast<Status*>(kernels[last_]), kernels_count_);
    // A lone matrix is quick enough to notice each call into the C library.
    seen[0] = Status::kSound;
    if (seen.size() > 1) std::ranges::fill(seen, Status::kSound);
    launch(tuned_, kernels);
    const bool has_doubts =
        seen.size() == 1 ? seen[0] != Status::kSound
                         : std::memchr(seen.data(), int(Status::kDoubtful), seen.size()) != nullptr;
    if (has_doubts) launch(careful_, kernels);

    // The statuses are read only if there were doubts.
    for (std::size_t i = input_count_; i < last_ + has_doubts; ++i) {
      if (arrays_[i].staging.parts) stage<Towards::kCaller>(arrays_[i], callers[i], kernels[i]);
      if (arrays_[i].is_left_by_columns) put_in_row_order(forms_[i], callers[i], count_);
    }
    return has_doubts ? verdict(statuses, callers) : 0;
  }

 private:
  Runner(const Plan& plan, const Options& options)
      : plan_(plan),
        arrays_(plan.arrays),
        last_(arrays_.size() - 1),
        input_count_(std::ranges::count(arrays_, Role::kInput, &Array::role)),
        count_(arrays_.back().parts),
        kernels_count_(arrays_.back().staging.parts ? arrays_.back().staging.parts : count_),
        is_staged_(std::ranges::any_of(arrays_, [](const Array& x) { return x.staging.parts; })),
        tuned_(widest_runnable(plan.builds), options),
        careful_(*plan.careful, options),
        tuning_(options.tuning()) {
    tuning_.threads = std::min(tuning_.threads, usable_cores());
    linwise_pool = run_tasks;
    for (std::size_t i = 0; i <= last_; ++i) {
      const View& x = arrays_[i].view;
      forms_[i] = {nullptr, x.item_size, x.rows, x.cols, x.row_stride, x.col_stride, 0};
    }
  }

  static Options options_in(const Plan& plan) {
    Options options;
    for (const Option& x : plan.options) options.given.push_back({x.name, x.text, x.number});
    return options;
  }

  bool is_overwritten(std::size_t input, void* const* callers) const {
    const auto start = [&](std::size_t i) { return reinterpret_cast<std::uintptr_t>(callers[i]); };
    const auto end = [&](std::size_t i) { return start(i) + bytes_of(arrays_[i]); };
    bool overlaps = false;
    for (std::size_t i = input_count_; i < last_; ++i) {
      overlaps |= start(input) < end(i) && start(i) < end(input);
    }
    return overlaps;
  }

  bool has_overlap(void* const* callers) const {
    bool overlaps = false;
    for (std::size_t i = 0; i < input_count_; ++i) overlaps |= is_overwritten(i, callers);
    return overlaps;
  }

  void copy_in(void* const* callers, void** kernels,
               std::vector<std::unique_ptr<std::byte[]>>& copies) const {
    const auto room = [&](Index bytes) {
      void* start = copies.emplace_back(std::make_unique_for_overwrite<std::byte[]>(bytes)).get();
      prefer_huge_pages_within(start, bytes);
      return start;
    };
    for (std::size_t i = 0; i <= last_; ++i) {
      const Array& array = arrays_[i];
      if (array.staging.parts) {
        kernels[i] = room(array.staging.parts * array.staging.part_size);
        if (i < input_count_) stage<Towards::kKernel>(array, callers[i], kernels[i]);
      } else if (i < input_count_ && is_overwritten(i, callers)) {
        kernels[i] = std::memcpy(room(bytes_of(array)), callers[i], bytes_of(array));
      }
    }
  }

  void launch(const Bound& bound, void* const* data) const {
    Operand operands[kMostArrays];
    for (std::size_t i = 0; i <= last_; ++i) operands[i] = forms_[i], operands[i].data = data[i];
    Job job{Scalar(plan_.scalar), 1, {operands, last_}, &operands[last_], tuning_, nullptr};
    const std::span stack(plan_.stack);
    if (stack.empty()) return bound.kernel.run(job, bound.options.get());
    StackLoop loop({operands, last_ + 1}, stack.size());
    for (std::size_t axis = 0; axis < stack.size(); ++axis) {
      loop.add(stack[axis],
               [&](std::size_t i) { return arrays_[i].view.stack_strides.begin()[axis]; });
    }
    loop.run([&](Index length) {
      job.count = length;
      bound.kernel.run(job, bound.options.get());
    });
  }

  // The number, from 1, of the first matrix that failed, or else minus that of the first uncertain.
  int verdict(std::span<const Status> statuses, void* const* callers) const {
    int failed = 0, uncertain = 0;
    for (Index position = count_ - 1; position >= 0; --position) {
      if (statuses[position] == Status::kSound) continue;
      const auto share = [&](std::size_t i) {
        return Share{arrays_[i], callers[i], position, count_};
      };
      bool is_answered = statuses[position] != Status::kDoubtful;
      for (std::size_t i = input_count_; i < last_; ++i) {
        is_answered = is_answered && share(i).is_acceptable();
      }
      for (std::size_t i = input_count_; !is_answered && i < last_; ++i) share(i).mark_as_failed();
      if (!is_answered) failed = static_cast<int>(position + 1);
      if (statuses[position] == Status::kUncertain) uncertain = static_cast<int>(position + 1);
    }
    return failed ? failed : -uncertain;
  }

  const Plan& plan_;
  const std::span<const Array> arrays_;
  const std::size_t last_, input_count_;  // `last_` is the place of the statuses.
  const Index count_, kernels_count_;
  const bool is_staged_;
  const Bound tuned_, careful_;
  Tuning tuning_;
  Operand forms_[kMostArrays];
};

int run_here(const Plan& plan, const void* const* pointers) noexcept {
  try {
    // Never destroyed, since the caller's threads may outlive static destructors.
    static const Runner& runner = *new Runner(plan);
    return runner(pointers);
  } catch (const std::bad_alloc&) {
    return plan.out_of_memory;
  }
}

}  // namespace

int run(const Plan& plan, const void* const* pointers) noexcept {
  if (has_stack_left(kStackForOurKernels)) return run_here(plan, pointers);
  int status;
  auto body = [&] { status = run_here(plan, pointers); };
  return run_on_new_stack(kLargeStack, body) ? status : plan.out_of_memory;
}

}  // namespace linwise::standalone
