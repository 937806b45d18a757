// The bounded hash table from call signatures to ready callables.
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

// See `Entry` in executor/calls.py.
struct Entry {
  std::vector<Key::Word> words;
  std::vector<int> operands;  // Positions among the call's arrays.
  int out;                    // Likewise, or -1.
  Ref owned;                  // A tuple that keeps the rest alive, and the types of the arrays.
  Steps steps;
  PyObject* review;
  Meter* meter;
  Duel* duel;  // Or null.

  // For a band: where its length stands in the signature, its ends, and the calls by length.
  Key::Places length_places;
  Key::Word shortest, longest;
  PyObject* tally;
  std::unique_ptr<Entry> next_band;

  bool is_retired() const { return meter->is_retired(); }
};

class Table {
 public:
  static constexpr std::size_t kCapacity = 2048;

  const Entry* find(const Signature& signature) {
    if (slots_.empty()) return nullptr;
    const Entry* exact = slot_for(slots_, signature).get();
    return exact && !exact->is_retired() ? exact : find_band(signature);
  }

  // A full table starts over: refilling costs one lookup in the planner for each live signature.
  void insert(const Signature& signature, Entry entry) {
    if (size_ == kCapacity) clear();
    slots_.resize(2 * kCapacity);
    // `out` has a length too, and nothing says in which axis.
    const bool may_be_band = entry.length_places && entry.out < 0;
    if (Key open; may_be_band && open.copy_without_length(signature, entry.length_places)) {
      return insert_band(open, std::move(entry));
    }
    entry.words.assign(signature.words().begin(), signature.words().end());
    auto& slot = slot_for(slots_, signature);
    size_ += !slot;
    const auto replaced = std::exchange(slot, std::make_unique<Entry>(std::move(entry)));
  }

  // Dropping a reference can run Python code, so the table is whole again before that happens.
  void clear() {
    size_ = 0;
    length_places_.clear();
    const Slots dropped[] = {std::exchange(slots_, {}), std::exchange(bands_, {})};
  }

  std::size_t size() const { return size_; }

  int traverse(visitproc visit, void* arg) const {
    for (const Slots* slots : {&slots_, &bands_}) {
      for (const auto& slot : *slots) {
        for (const Entry* entry = slot.get(); entry; entry = entry->next_band.get()) {
          Py_VISIT(entry->owned.get());
        }
      }
    }
    return 0;
  }

 private:
  using Slots = std::vector<std::unique_ptr<Entry>>;

  static std::unique_ptr<Entry>& slot_for(Slots& slots, const Key& key) {
    for (std::size_t probe = key.hash();; ++probe) {
      auto& slot = slots[probe % (2 * kCapacity)];
      if (!slot || std::ranges::equal(slot->words, key.words())) return slot;
    }
  }

  // Not inlined, so that it costs an exact hit nothing.
  [[gnu::noinline]] const Entry* find_band(const Signature& signature) {
    for (const Key::Places places : length_places_) {
      Key open;
      if (!open.copy_without_length(signature, places)) continue;
      const Key::Word length = signature.length(places);
      for (const Entry* band = slot_for(bands_, open).get(); band; band = band->next_band.get()) {
        if (band->shortest <= length && length <= band->longest && !band->is_retired()) return band;
      }
    }
    return nullptr;
  }

  // It goes ahead of the other bands with its key, and takes the place of the retired ones.
  void insert_band(const Key& open, Entry entry) {
    bands_.resize(2 * kCapacity);
    if (std::ranges::count(length_places_, entry.length_places) == 0) {
      length_places_.push_back(entry.length_places);
    }
    entry.words.assign(open.words().begin(), open.words().end());
    auto& slot = slot_for(bands_, open);
    auto band = std::make_unique<Entry>(std::move(entry));
    band->next_band = std::move(slot);
    slot = std::move(band);
    ++size_;
    Slots dropped;
    for (auto* link = &slot->next_band; *link;) {
      if ((*link)->is_retired() || (*link)->meter == slot->meter) {
        *link = std::move(dropped.emplace_back(std::move(*link))->next_band);
        --size_;
      } else {
        link = &(*link)->next_band;
      }
    }
  }

  Slots slots_, bands_;
  std::vector<Key::Places> length_places_;  // Those of the bands. A program has one or two.
  std::size_t size_ = 0;
};

}  // namespace linwise
