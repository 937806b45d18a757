// The cyclic Jacobi method, which has no data-dependent order and so suits lanes. An entry is
// negligible only beside its own two diagonal entries.
//
// Each eigenvalue is right to a small multiple of n epsilon |A|. For a positive definite A = D H D,
// with D diagonal and ones on H's diagonal, its relative error is about epsilon cond(H) however
// graded D is (Demmel and Veselic, Jacobi's method is more accurate than QR, 1992).
#include "lanes/hermitian.hpp"

#include "lanes/rotation.hpp"

namespace linwise::lanes {
namespace {

template <class T>
struct Step {
  Rotation<T> rotation;
  Reals<T> first, second;  // The pair's diagonal entries afterwards.
  Pack<T> cross;
  bool is_needed;
};

// Lanes in which the entry is already negligible stay exactly as they are.
template <class T>
LINWISE_INLINE void prepare(Reals<T> first, Reals<T> second, Pack<T> cross, Step<T>& step) {
  const Reals<T> size = magnitude(cross), gap = second / 2 - first / 2;
  const auto matters = (size * (2 / kEpsilon<T>) > rough_geometric_mean(first, second)) &
                       (size >= std::numeric_limits<Real<T>>::min());
  if (!(step.is_needed = any(matters))) return;
  // Brought near 1, so that the squares neither overflow nor vanish.
  const Reals<T> scale = leveller(larger(magnitude(gap), size));
  const Rotation<T> rotation = diagonalising<T>(gap * scale, cross * scale, matters);
  const Reals<T> shift =
      matters ? real_part(conjugate(rotation.sine) * cross) * rotation.secant : 0;
  step = {rotation, first - shift, second + shift, select(matters, Pack<T>{}, cross), true};
}

template <class T, class Size>
Lanewise<T> sweep_until_diagonal(Pack<T>* both, Size n, bool with_vectors) {
  const auto a = [=](Index i, Index j) -> Pack<T>& { return both[2 * n * j + i]; };
  bool has_rotated = true;
  for (int sweeps = 0; sweeps < kMostSweeps && std::exchange(has_rotated, false); ++sweeps) {
    repeat(n, 0, n, [&](Index round) {
      Step<T> steps[kMostPairs<Size>];
      for_each_pair_of(round, n, [&](Index number, Index p, Index q) {
        prepare<T>(real_part(a(p, p)), real_part(a(q, q)), a(p, q), steps[number]);
      });
      for_each_pair_of(round, n, [&](Index number, Index p, Index q) {
        const Step<T>& step = steps[number];
        if (!step.is_needed) return;
        has_rotated = true;
        const Rotation<T> rotation = step.rotation;
        for (Index k = 0; k < n; ++k) {
          if (k == p || k == q) continue;
          Pack<T> x = a(k, p), y = a(k, q);
          rotation.turn(x, y);
          a(k, p) = x, a(p, k) = conjugate(x);
          a(k, q) = y, a(q, k) = conjugate(y);
        }
        a(p, p) = pack_of<T>(step.first), a(p, q) = step.cross;
        a(q, q) = pack_of<T>(step.second), a(q, p) = conjugate(step.cross);
        for (Index k = n; with_vectors && k < 2 * n; ++k) rotation.turn(a(k, p), a(k, q));
      });
    });
  }
  return has_rotated ? Lanewise<T>{} : ~Lanewise<T>{};
}

}  // namespace

template <class T>
Lanewise<T> Hermitian<T>::gather(Members members) const {
  given_.gather(members);
  restore();
  if (options_.check_finite) return are_finite<T>(given_.entries());
  Lanewise<T> is_finite = ~Lanewise<T>{};
  for (Index j = 0; j < n; ++j) is_finite &= are_finite<T>({a.at(0, j), a.at(j + 1, j)});
  return is_finite;
}

template <class T>
void Hermitian<T>::restore() const {
  const View<T> given = options_.lower ? given_.view : given_.view.t();
  const View<T> target = options_.lower ? a : a.t();
  for (Index j = 0; j < n; ++j) {
    target(j, j) = pack_of<T>(real_part(given(j, j)));
    for (Index i = j + 1; i < n; ++i) target(j, i) = conjugate(target(i, j) = given(i, j));
  }
}

template <class T>
Lanewise<T> Hermitian<T>::diagonalise(Reals<T>* values, bool with_vectors) const {
  // A small matrix is lifted clear of underflow. Lowering a large one would push its least entries
  // there.
  Reals<T> peak{};
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i <= j; ++i) peak = larger(magnitude(a(i, j)), peak);
  }
  const Reals<T> factor = leveller(smaller(peak, splat(Real<T>{1})));
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < n; ++i) a(i, j) = a(i, j) * factor;
  }
  if (with_vectors) set_to_identity<T>(vectors);
  const auto run = [&](auto size) { return sweep_until_diagonal<T>(a.data, size, with_vectors); };
  const Lanewise<T> has_converged = n >= 2 && n <= 4 ? with_fixed<2, 4>(n, run) : run(n);
  for (Index i = 0; i < n; ++i) values[i] = real_part(a(i, i)) * reciprocal_binade(factor);
  return has_converged;
}

#define INSTANTIATE(T) template class Hermitian<T>;
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise::lanes
