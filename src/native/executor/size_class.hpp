// Calls whose sizes round up to the same numbers share a route. core/size_classes.py has the rule.
#pragma once

#include "executor/signature.hpp"

namespace linwise {

constexpr Key::Word kLargestExactSize = 16;

constexpr Key::Word rounded_up(Key::Word size) {
  if (size <= kLargestExactSize) return size;
  const int shift = std::bit_width(size - 1) - 3;
  return (((size - 1) >> shift) + 1) << shift;
}

class SizeClass : public Key {
 public:
  // Fails if the call is alone in its class.
  bool read(const Signature& call) {
    const std::span<const Word> given = call.words();
    const auto is_large = [&](std::size_t i) {
      return call.is_size(i) && given[i] > kLargestExactSize;
    };
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (is_large(i)) note(given[i]);
    }
    if (count_ == 0) return false;
    std::array<Word, kMostWords> tops;
    for (std::size_t i = count_, limit = SIZE_MAX; i-- > 0; limit = tops[i] - 1) {
      tops[i] = std::min<Word>(rounded_up(sizes_[i]), limit);
    }
    for (std::size_t i = 0; i < given.size(); ++i) {
      add(is_large(i) ? tops[rank_of(given[i])] : given[i]);
    }
    return add(~Word{0});  // No call's own key ends so.
  }

  // What tells the call from others of its class, as a tuple.
  Ref sizes() const {
    Ref tuple(PyTuple_New(count_));
    for (std::size_t i = 0; tuple && i < count_; ++i) {
      PyObject* size = PyLong_FromUnsignedLongLong(sizes_[i]);
      if (!size) return {};
      PyTuple_SET_ITEM(tuple.get(), i, size);
    }
    return tuple;
  }

 private:
  std::size_t rank_of(Word size) const {
    std::size_t rank = 0;
    while (rank < count_ && sizes_[rank] < size) ++rank;
    return rank;
  }

  void note(Word size) {
    const std::size_t rank = rank_of(size);
    if (rank < count_ && sizes_[rank] == size) return;
    for (std::size_t i = count_++; i > rank; --i) sizes_[i] = sizes_[i - 1];
    sizes_[rank] = size;
  }

  std::array<Word, kMostWords> sizes_;  // Distinct and ascending.
  std::size_t count_ = 0;
};

}  // namespace linwise
