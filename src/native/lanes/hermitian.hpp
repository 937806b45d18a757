// A group of Hermitian matrices, written out from one triangle, and Jacobi's method for them.
#pragma once

#include "lanes/sheet.hpp"
#include "task_options.hpp"

namespace linwise::lanes {

template <class T>
class Hermitian {
 public:
  Hermitian(const Job& job, const TriangleOptions& options)
      : options_(options),
        given_(job, 0),
        both_(2 * given_.view.rows, given_.view.rows),
        n(given_.view.rows),
        a(both_.view.row_range(0, n)),
        vectors(both_.view.row_range(n, n)) {}

  // Returns the lanes that are finite. `restore` makes the matrices again, from what was gathered.
  Lanewise<T> gather(Members members) const;
  void restore() const;

  // The values are in no order. Returns the lanes that have converged.
  Lanewise<T> diagonalise(Reals<T>* values, bool with_vectors) const;

 private:
  const TriangleOptions& options_;
  const Sheet<T> given_;
  const Sheet<T> both_;  // One rotation turns both.

 public:
  const Index n;
  const View<T> a, vectors;
};

}  // namespace linwise::lanes
