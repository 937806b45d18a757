// The bounded hash table from call signatures, and their size classes, to ready callables.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "executor/meter.hpp"
#include "executor/signature.hpp"

namespace linwise {

struct Steps {
  PyObject* dtypes;  // Null if no operand needs converting.
  PyObject *run, *recover, *adapter;
};

// See `Entry` in executor/table.py.
struct Entry {
  std::vector<Key::Word> words;
  std::vector<int> operands;  // Positions among the call's arrays.
  int out;                    // Likewise, or -1.
  Ref owned;                  // A tuple that keeps the rest alive, and the types of the arrays.
  Steps steps;
  PyObject* review;
  Meter* meter;
  // For a size class whose calls are counted by their sizes; otherwise null.
  PyObject *counts, *admit;
  Ref sizes;  // Its key in `counts`, if it is filed under one member's own sizes.
};

class Table {
 public:
  static constexpr std::size_t kCapacity = 2048;

  const Entry* find(const Key& key) {
    const Entry* entry = slots_.empty() ? nullptr : slot_for(key).get();
    return entry && !entry->meter->is_retired() ? entry : nullptr;
  }

  // A full table starts over: refilling costs one lookup in the planner for each live signature.
  void insert(const Key& key, Entry entry) {
    if (size_ == kCapacity) clear();
    slots_.resize(2 * kCapacity);
    entry.words.assign(key.words().begin(), key.words().end());
    auto& slot = slot_for(key);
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
    for (const auto& slot : slots_) {
      if (slot) Py_VISIT(slot->owned.get());
    }
    return 0;
  }

 private:
  std::unique_ptr<Entry>& slot_for(const Key& key) {
    for (std::size_t probe = key.hash();; ++probe) {
      auto& slot = slots_[probe % (2 * kCapacity)];
      if (!slot || std::ranges::equal(slot->words, key.words())) return slot;
    }
  }

  std::vector<std::unique_ptr<Entry>> slots_;
  std::size_t size_ = 0;
};

}  // namespace linwise
