// The one-sided Jacobi method (Hestenes, 1958): pairs of columns are rotated until all are
// orthogonal, in an order that does not depend on the data. Their inner products only steer the
// rotations, so the matrix is never squared.
//
// At the end the columns' norms are the singular values, each right to a small multiple of epsilon
// |A|. For A = B D with D diagonal, the relative error is about epsilon cond(B) however graded D is
// (Demmel and Veselic, Jacobi's method is more accurate than QR, 1992).
#include "lanes/jacobi.hpp"

#include "lanes/order.hpp"
#include "lanes/reflections.hpp"
#include "lanes/rotation.hpp"

namespace linwise::lanes {
namespace {

template <class T>
struct InnerProducts {
  Reals<T> first{}, second{};
  Pack<T> cross{};

  LINWISE_INLINE void add(Pack<T> p, Pack<T> q) {
    first += squared(p);
    second += squared(q);
    cross = plus_inner(cross, p, q);
  }
};

// Chooses the rotations of one sweep, and judges whether another is needed.
template <class T>
class Sweep {
 public:
  // A column whose squared norm is at most `floor` counts as zero.
  explicit Sweep(Reals<T> floor) : floor_(floor) {}

  LINWISE_INLINE Rotation<T> rotation(const InnerProducts<T>& pair, Lanewise<T> is_open) {
    const Reals<T> cosine =
        magnitude(pair.cross) * reciprocal_binade(rough_geometric_mean(pair.first, pair.second));
    const auto matters =
        is_open & (cosine > kTolerance) & (smaller(pair.first, pair.second) > floor_);
    const Reals<T> scale = reciprocal_binade(larger(pair.first, pair.second));
    const Rotation<T> rotation = diagonalising<T>(
        (pair.second - pair.first) * (scale * Real<T>{0.5}), pair.cross * scale, matters);
    largest_cosine_ = matters ? larger(cosine, largest_cosine_) : largest_cosine_;
    largest_sine_ = larger(magnitude(rotation.sine), largest_sine_);
    return rotation;
  }

  // A rotation disturbs the other pairs by their own cosines, times its sine or its pair's cosine.
  Lanewise<T> is_unfinished() const {
    return largest_cosine_ * larger(largest_cosine_, largest_sine_) > kTolerance;
  }

 private:
  // Rounding leaves a cosine of under epsilon, and the estimate of it may be twice too large.
  static constexpr Real<T> kTolerance = 2 * kEpsilon<T>;
  Reals<T> floor_, largest_cosine_{}, largest_sine_{};
};

// Columns `stride` apart, of which the first n rows count and `height` rows turn. Returns the lanes
// that have converged.
template <class T, class Size>
Lanewise<T> orthogonalise(Pack<T>* columns, Size n, Index height, Reals<T> floor) {
  const Index stride = 2 * n;
  Lanewise<T> is_open = ~Lanewise<T>{};
  for (int sweeps = 0; sweeps < kMostSweeps && any(is_open); ++sweeps) {
    Sweep<T> sweep(floor);
    repeat(n, 0, n, [&](Index round) {
      Rotation<T> rotations[kMostPairs<Size>];
      for_each_pair_of(round, n, [&](Index number, Index first, Index second) {
        const Pack<T>*p = columns + first * stride, *q = columns + second * stride;
        InnerProducts<T> pair;
        for (Index i = 0; i < n; ++i) pair.add(p[i], q[i]);
        rotations[number] = sweep.rotation(pair, is_open);
      });
      for_each_pair_of(round, n, [&](Index number, Index first, Index second) {
        Pack<T>* __restrict p = columns + first * stride, * __restrict q =
                                                              columns + second * stride;
        const Rotation<T> rotation = rotations[number];
        for (Index i = 0; i < n; ++i) rotation.turn(p[i], q[i]);
        if (height == n) return;
        for (Index i = n; i < 2 * n; ++i) rotation.turn(p[i], q[i]);
      });
    });
    is_open &= sweep.is_unfinished();
  }
  return ~is_open;
}

}  // namespace

template <class T>
Lanewise<T> Jacobi<T>::decompose(View<T> a, Shape shape, Reals<T> least, bool with_vectors) const {
  using R = Real<T>;
  const Index n = u.rows, height = with_vectors ? 2 * n : n;
  const View<T> both = both_.view;
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < n; ++i) {
      const bool is_zero = shape == Shape::kUpper ? i > j : shape == Shape::kLower && i < j;
      both.data[2 * n * j + i] = is_zero ? Pack<T>{} : a(i, j) * splat(kCeiling<T>);
    }
  }
  if (with_vectors) set_to_identity<T>(v);
  // Without a floor, the remains of a dependent column would shrink for sweep after sweep.
  const Reals<T> noise = least * (kEpsilon<T> / 2 * kCeiling<T>);
  const Reals<T> floor = squared(larger(noise, splat(1 / kCeiling<T>)));
  const auto run = [&](auto size) { return orthogonalise<T>(both.data, size, height, floor); };
  const Lanewise<T> has_converged = n >= 2 && n <= 4 ? with_fixed<2, 4>(n, run) : run(n);

  for (Index j = 0; j < n; ++j) {
    Reals<T> squares{};
    for (Index i = 0; i < n; ++i) squares += squared(both.data[2 * n * j + i]);
    values[j] = squares > floor ? square_root(squares) : 0;
  }
  sort<T>({values, values + n}, with_vectors ? both : View<T>{}, Order::kDescending);
  for (Index j = 0; j < n; ++j) {
    if (with_vectors) {
      const Reals<T> reciprocal = values[j] > 0 ? 1 / values[j] : 0;
      for (Index i = 0; i < n; ++i) u(i, j) = u(i, j) * reciprocal;
    }
    values[j] *= R{1} / kCeiling<T>;
  }
  return has_converged & ((values[n - 1] > 0) | (noise >= 1 / kCeiling<T>));
}

template <class T>
void Jacobi<T>::complete_u() const {
  const Index n = u.rows;
  if (!any(values[n - 1] == 0)) return;
  const Sheet<T> work(n, n), q(n, n);
  for (Index j = 0; j < n; ++j) std::copy_n(u.at(0, j), n, work.view.at(0, j));
  const Reflections<T> qr(work.view);
  qr.factor();
  qr.write_q(q.view);
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < n; ++i) u(i, j) = select(values[j] == 0, q.view(i, j), u(i, j));
  }
}

#define INSTANTIATE(T) template class Jacobi<T>;
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise::lanes
