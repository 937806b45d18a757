// The bounded hash table from call signatures to ready callables.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "executor/signature.hpp"

namespace linwise {

// See `Entry` in executor/calls.py.
struct Entry {
  std::vector<Signature::Word> words;
  std::vector<int> operands;  // Positions among the call's arrays.
  int out;                    // Likewise, or -1.
  Ref owned;                  // A tuple that keeps the rest alive, and the types of the arrays.
  PyObject* dtypes;           // Null if no operand needs converting.
  PyObject *run, *recover, *dress;
  std::int64_t* meter;  // The calls so far, and the count at which to ask for a route again.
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
      if (entry) Py_VISIT(entry->owned.get());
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
