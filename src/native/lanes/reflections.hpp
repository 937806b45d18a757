// Householder QR of a group, step for step as in LAPACK's geqr2 and org2r.
#pragma once

#include "lanes/lookahead.hpp"
#include "lanes/sheet.hpp"

namespace linwise::lanes {

// Turns the column x into beta over the tail of v, and returns tau.
template <class T>
Pack<T> make_reflection(View<T> x);

// c becomes (I - tau v v^H) c. The first entry of v stands for 1.
template <class T>
void reflect(View<T> v, Pack<T> tau, View<T> c);

template <class T>
class Reflections {
 public:
  explicit Reflections(View<T> a)
      : a_(a), rank_(std::min(a.rows, a.cols)), memory_(rank_), taus(memory_.data()) {}

  // Fetches the group after these members during the next `passes` of the calls below.
  void look_ahead(const Job& job, Members members, Index passes) const {
    lookahead_.start(job, members.first + members.count, kPackLanes<T>, passes * rank_);
  }

  // Leaves R in a, and each v below its diagonal. `order` asks for column pivoting.
  void factor(Reals<T>* order = nullptr) const;

  // c becomes Q^H c, or Q c.
  void reduce(View<T> c) const;
  void restore(View<T> c) const;

  // The leading columns of Q.
  void write_q(View<T> q) const;

 private:
  void pivot(Index k, Reals<T>* order) const;
  View<T> column(Index k) const { return a_.block(k, k, a_.rows - k, 1); }

  const View<T> a_;
  const Index rank_;
  const Scratch<Pack<T>> memory_;
  mutable Lookahead lookahead_;

 public:
  Pack<T>* const taus;
};

}  // namespace linwise::lanes
