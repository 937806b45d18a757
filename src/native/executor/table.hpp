// The bounded hash table from call signatures to ready callables.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "executor/signature.hpp"

namespace linwise {

struct Entry {
  std::vector<Signature::Word> words;
  std::vector<int> operands;  // Positions among the call's arrays.
  int out;                    // Likewise, or -1.
  Ref run, rerun;
  Ref meter;  // Two int64: the calls so far, and the count at which to ask the planner again.
};

class Table {
 public:
  static constexpr std::size_t kCapacity = 2048;

  const Entry* find(const Signature& signature) {
    return slots_.empty() ? nullptr : slot_for(signature).get();
  }

  // A full table starts over: refilling costs one lookup in the planner for each live signature.
  void insert(const Signature& signature, Entry entry) {
    if (size_ == kCapacity) clear();
    slots_.resize(2 * kCapacity);
    entry.words.assign(signature.words().begin(), signature.words().end());
    auto& slot = slot_for(signature);
    size_ += !slot;
    const auto replaced = std::exchange(slot, std::make_unique<Entry>(std::move(entry)));
  }

  // Dropping a reference can run Python code, so the table is whole again before that happens.
  void clear() {
    size_ = 0;
    const auto dropped = std::exchange(slots_, {});
  }

  std::size_t size() const { return size_; }

  int traverse(visitproc visit, void* arg) const {
    for (const auto& entry : slots_) {
      if (!entry) continue;
      Py_VISIT(entry->run.get());
      Py_VISIT(entry->rerun.get());
    }
    return 0;
  }

 private:
  std::unique_ptr<Entry>& slot_for(const Signature& signature) {
    for (std::size_t probe = signature.hash();; ++probe) {
      auto& slot = slots_[probe % (2 * kCapacity)];
      if (!slot || std::ranges::equal(slot->words, signature.words())) return slot;
    }
  }

  std::vector<std::unique_ptr<Entry>> slots_;
  std::size_t size_ = 0;
};

}  // namespace linwise
