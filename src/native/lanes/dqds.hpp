#pragma once

#include "lanes/sheet.hpp"

namespace linwise::lanes {

// The singular values alone of a group of upper triangles, whose entries are near 1 at most.
template <class T>
class Dqds {
 public:
  explicit Dqds(Index n) : work_(n, n), above_(n) {}

  // They are descending. Returns the lanes for which it has found them: it gives up on some
  // matrices that are singular, or that fall apart into blocks.
  Lanewise<T> find(View<T> triangle, std::span<Reals<T>> values) const;

 private:
  const Sheet<T> work_;
  const Scratch<Reals<T>> above_;
};

}  // namespace linwise::lanes
