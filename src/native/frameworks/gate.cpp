#include "frameworks/gate.hpp"

#include <mutex>
#include <unordered_map>

#include "executor/clock.hpp"
#include "executor/size_class.hpp"
#include "frameworks/callbacks.hpp"
#include "stack_room.hpp"

namespace linwise::frameworks {
namespace {

// With fewer entries, a plan's own cost is more than it could save.
constexpr Index kFewestEntries = 128;
constexpr std::size_t kMostVerdicts = 1 << 14;

// The first axis of a stack, if no other axis could be taken for it. Otherwise 0.
Index stack_length(std::span<const View> operands) {
  const auto stack = std::ranges::find_if(operands, [](const View& x) { return x.rank > 2; });
  if (stack == operands.end()) return 0;
  const Index length = stack->shape[0];
  for (const View& x : operands) {
    for (Index axis = 0; axis < x.rank; ++axis) {
      if (x.shape[axis] > length / 2 && (axis > 0 || x.shape[0] != length)) return 0;
    }
  }
  return length;
}

// All that a verdict may depend on. Stacks whose lengths are in one size class share a key.
struct CallKey : Key {
  CallKey(const Invocation& call, Index length) {
    add(reinterpret_cast<std::uintptr_t>(call.site)), add(call.owner), add(rounded_up(length));
    for (const std::uint64_t flag : call.flags) add(flag);
    for (const View& x : call.operands()) {
      const auto is_in = [&](bool order) { return is_dense(x.sizes(), x.strides.data(), order); };
      add(x.rank << 8 | Index(x.dtype) << 2 | is_in(false) << 1 | is_in(true));
      for (Index axis = 0; axis < x.rank; ++axis) {
        add(length && axis == 0 && x.shape[0] == length ? -1 : x.shape[axis]);
      }
    }
  }

  bool operator==(const CallKey& other) const { return std::ranges::equal(words(), other.words()); }

  struct Hash {
    std::size_t operator()(const CallKey& key) const { return key.hash(); }
  };
};

using Verdicts = std::unordered_map<CallKey, std::shared_ptr<const Verdict>, CallKey::Hash>;

// A verdict is destroyed with the GIL, so never while the mutex is held.
struct Table {
  std::mutex mutex;
  Verdicts verdicts;
};

// Never destroyed, since a framework's threads may outlive static destructors. A forked child lacks
// the thread that may have held it, and starts again.
Table* table = [] {
  after_fork_in_child([] { table = new Table; });
  return new Table;
}();

std::atomic<Mode> current_mode = Mode::kOff;

std::shared_ptr<const Verdict> verdict_for(Invocation& call, Mode mode, bool is_large) {
  const Index length = stack_length(call.operands());
  const CallKey key(call, length);
  {
    const std::lock_guard lock(table->mutex);
    const auto known = table->verdicts.find(key);
    if (known != table->verdicts.end() && !known->second->is_retired()) return known->second;
  }
  const std::shared_ptr<const Verdict> verdict = ask_for_verdict(call, length, is_large);
  std::shared_ptr<const Verdict> replaced;
  Verdicts dropped;
  const std::lock_guard lock(table->mutex);
  if (!verdict || mode != current_mode) return verdict;
  if (table->verdicts.size() == kMostVerdicts) dropped.swap(table->verdicts);
  replaced = std::exchange(table->verdicts[key], verdict);
  return verdict;
}

bool is_worth_asking(const Invocation& call) {
  Index entries = 0;
  for (const View& x : call.operands()) entries += product(x.sizes());
  return entries >= kFewestEntries;
}

std::vector<Array> attempt(const Plan& plan, Invocation& call, const Allocate& allocate) {
  if (!has_stack_left(kStackForOurKernels)) return {};
  try {
    const auto original = [&](std::span<const Array> members) {
      const Ungated ungated;
      return call.original_on(members);
    };
    return plan.run(call.arrays(), allocate, original, call.most_threads());
  } catch (const std::invalid_argument&) {
  } catch (const std::bad_alloc&) {
  }
  return {};
}

// The calls that an original makes are part of it.
void run_whole(Invocation& call) {
  const Ungated ungated;
  call.run_original();
}

void watch(const Verdict& verdict, Invocation& call, bool compares) {
  Observation seen;
  seen.routed_seconds = seconds_for([&] {
    if (compares) seen.ours = attempt(*verdict.plan, call, allocate_our_own);
  });
  seen.seconds = seconds_for([&] { run_whole(call); });
  if (seen.ours.empty()) seen.routed_seconds += seen.seconds;
  if (!seen.ours.empty()) seen.theirs = call.original_results();
  report(verdict, seen);
}

}  // namespace

void set_mode(Mode mode) {
  Verdicts dropped;
  const std::lock_guard lock(table->mutex);
  current_mode = mode;
  dropped.swap(table->verdicts);
}

bool is_gated(int owner) { return (owner || current_mode != Mode::kOff) && may_ask(); }

void serve(Invocation& call) {
  const Mode mode = current_mode;
  const bool is_large = is_worth_asking(call);
  const auto verdict =
      is_large || mode == Mode::kProfile ? verdict_for(call, mode, is_large) : nullptr;
  if (verdict && (mode == Mode::kProfile || (mode == Mode::kCompare && verdict->plan))) {
    return watch(*verdict, call, mode == Mode::kCompare);
  }
  if (!verdict) return call.run_original();
  const auto allocate = std::bind_front(&Invocation::allocate, &call);
  if (verdict->plan && attempt(*verdict->plan, call, allocate).empty()) return run_whole(call);
  if (verdict->meter) verdict->meter->count();
  verdict->plan ? call.hand_over() : call.run_original();
}

}  // namespace linwise::frameworks
