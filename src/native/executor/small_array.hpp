// An array of any length, which allocates nothing if it is short.
#pragma once

#include <memory>
#include <span>

namespace linwise {

template <class T, std::size_t Inline>
class SmallArray : public std::span<T> {
 public:
  explicit SmallArray(std::size_t size) : heap_(size > Inline ? new T[size] : nullptr) {
    std::span<T>::operator=({heap_ ? heap_.get() : inline_, size});
  }
  SmallArray(const SmallArray&) = delete;

 private:
  std::unique_ptr<T[]> heap_;
  T inline_[Inline];
};

}  // namespace linwise
