// The singular value decomposition of a group of square matrices, whose entries are near 1 at most.
#pragma once

#include "lanes/sheet.hpp"

namespace linwise::lanes {

enum class Shape { kSquare, kUpper, kLower };

template <class T>
class Jacobi {
 public:
  explicit Jacobi(Index n)
      : both_(2 * n, n),
        memory_(n),
        u(both_.view.row_range(0, n)),
        v(both_.view.row_range(n, n)),
        values(memory_.data()) {}

  // `least` is the smallest nonzero entry of the matrices that a was made from. A value that is
  // rounding error even beside that becomes zero. Returns the lanes that are sound.
  Lanewise<T> decompose(View<T> a, Shape shape, Reals<T> least, bool with_vectors) const;

  // Until this is called, the columns of u that belong to a value of zero are zero.
  void complete_u() const;

 private:
  const Sheet<T> both_;  // One rotation turns both.
  const Scratch<Reals<T>> memory_;

 public:
  const View<T> u, v;
  Reals<T>* const values;  // Descending.
};

}  // namespace linwise::lanes
