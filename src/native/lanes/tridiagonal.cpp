// The eigenvalues alone, as in LAPACK's sterf: Householder's reduction to tridiagonal form, then
// the QL iteration without square roots of Pal, Walker and Kahan (Parlett, The Symmetric Eigenvalue
// Problem, section 8.15). Each value is right to a small multiple of n epsilon |A|. The small
// values of a graded matrix deserve better, and Jacobi's method finds those.
#include "lanes/hermitian.hpp"
#include "lanes/order.hpp"
#include "lanes/reflections.hpp"

namespace linwise::lanes {
namespace {

constexpr Index kLargestTridiagonal = 48;
// A value takes two or three iterations. This only bounds the loop.
constexpr int kMostIterations = 30;
// A matrix counts as graded if both its rows and its eigenvalues differ in size by more than this.
constexpr int kLeastGrading = 8;

// Leaves the diagonal in d, and the squares of the entries below it in e. Reads a's lower triangle.
template <class T>
void tridiagonalise(View<T> a, Pack<T>* w, Reals<T>* d, Reals<T>* e) {
  const Index n = a.rows;
  for (Index k = 0; k + 2 < n; ++k) {
    const Index size = n - k - 1;
    const Pack<T> tau = make_reflection<T>(a.block(k + 1, k, size, 1));
    Pack<T>* const v = a.at(k + 1, k);
    e[k] = squared(real_part(std::exchange(v[0], splat(T{1}))));
    std::fill_n(w, size, Pack<T>{});
    Pack<T> overlap{};
    for (Index j = 0; j < size; ++j) {
      const Pack<T>* const column = a.at(k + 1, k + 1 + j);
      const Pack<T> entry = v[j];
      Pack<T> sum = w[j] + entry * real_part(column[j]);
      for (Index i = j + 1; i < size; ++i) {
        w[i] = plus_product(w[i], column[i], entry);
        sum = plus_inner(sum, column[i], v[i]);
      }
      w[j] = tau * sum;
      overlap = plus_inner(overlap, w[j], entry);
    }
    const Pack<T> correction = tau * overlap * splat(Real<T>{0.5});
    for (Index j = size - 1; j >= 0; --j) {
      Pack<T>* const column = a.at(k + 1, k + 1 + j);
      w[j] = minus_product(w[j], correction, v[j]);
      const Pack<T> of_v = conjugate(w[j]), of_w = conjugate(v[j]);
      for (Index i = j; i < size; ++i) {
        column[i] = minus_product(minus_product(column[i], v[i], of_v), w[i], of_w);
      }
    }
  }
  if (n > 1) e[n - 2] = squared(a(n - 1, n - 2));
  for (Index k = 0; k < n; ++k) d[k] = real_part(a(k, k));
}

// The eigenvalue of [first, b; b, second] that is nearer to first, less first. `square` is b's.
template <Vector V>
LINWISE_INLINE V offset(V first, V second, V square) {
  const V gap = (second - first) * Element<V>{0.5}, radius = square_root(gap * gap + square);
  return radius > 0 ? -square / (gap < 0 ? gap - radius : gap + radius) : 0;
}

// For entries near 1 at most. Returns the lanes that have converged.
template <Vector V>
Mask<V> iterate(Index n, V* d, V* e) {
  using R = Element<V>;
  constexpr R kNegligible = kEpsilon<R> * kEpsilon<R> / 4;
  Mask<V> is_stuck{};
  for (Index top = 0; top + 2 < n; ++top) {
    for (int iterations = 0;; ++iterations) {
      const Mask<V> is_open = (e[top] > kNegligible) & ~is_stuck;
      if (iterations == kMostIterations) is_stuck |= is_open;
      if (iterations == kMostIterations || !any(is_open)) break;
      const V shift = d[top] + offset(d[top], d[top + 1], e[top]);
      // `cosine` and `sine` are squares too.
      V gamma = d[n - 1] - shift, p = gamma * gamma, cosine = splat(R{1}), sine{};
      for (Index i = n - 2; i >= top; --i) {
        // Raising an entry to a negligible size keeps r from zero.
        const V square = larger(e[i], splat(kNegligible / 16)), r = p + square;
        if (i < n - 2) e[i + 1] = is_open ? sine * r : e[i + 1];
        // Neither division waits for the other.
        const V reciprocal = 1 / r, secant = r / p, old = gamma, if_singular = cosine * square;
        const Mask<V> is_singular = p < kLeastSafeSquare<R>;
        cosine = p * reciprocal;
        sine = square * reciprocal;
        gamma = (p * (d[i] - shift) - square * old) * reciprocal;
        d[i + 1] = is_open ? old + (d[i] - gamma) : d[i + 1];
        p = is_singular ? if_singular : gamma * (gamma * secant);
      }
      e[top] = is_open ? sine * p : e[top];
      d[top] = is_open ? shift + gamma : d[top];
    }
  }
  if (n > 1) {
    const V step = offset(d[n - 2], d[n - 1], e[n - 2]);
    d[n - 2] += step;
    d[n - 1] -= step;
  }
  return ~is_stuck;
}

template <class T>
class TridiagonalWorker {
 public:
  TridiagonalWorker(const Job& job, const EighOptions& options)
      : matrix_(job, options), values_(job, 1), spare_(matrix_.n), work_(matrix_.n) {}

  Lanewise<T> operator()(Members members) {
    const Index n = matrix_.n;
    const View<T> a = matrix_.a;
    Reals<T>* const values = values_.view.data;
    Lanewise<T> is_sound = matrix_.gather(members);
    Spread rows, eigenvalues;
    for (Index j = 0; j < n; ++j) {
      Reals<T> peak{};
      for (Index i = 0; i < n; ++i) peak = larger(magnitude(a(i, j)), peak);
      rows.add(peak);
    }
    const Reals<T> factor = leveller(rows.most);
    for (Index j = 0; j < n; ++j) {
      for (Index i = j; i < n; ++i) a(i, j) = a(i, j) * factor;
    }
    tridiagonalise<T>(a, work_.data(), values, spare_.data());
    const Lanewise<T> has_converged = iterate(n, values, spare_.data());
    for (Index k = 0; k < n; ++k)
      eigenvalues.add(magnitude(values[k] *= reciprocal_binade(factor)));

    const Lanewise<T> needs_jacobi = ~has_converged | (rows.is_wide() & eigenvalues.is_wide());
    if (any(needs_jacobi)) {
      matrix_.restore();
      is_sound &= matrix_.diagonalise(spare_.data(), false) | ~needs_jacobi;
      for (Index k = 0; k < n; ++k) values[k] = needs_jacobi ? spare_[k] : values[k];
    }
    sort<T>(values_.entries(), {}, Order::kAscending);
    values_.scatter(members);
    return is_sound & are_finite<Real<T>>(values_.entries());
  }

 private:
  struct Spread {
    Reals<T> most{}, least = splat(std::numeric_limits<Real<T>>::max());

    void add(Reals<T> size) {
      most = larger(size, most);
      least = smaller(size, least);
    }
    Lanewise<T> is_wide() const { return most / kLeastGrading > least; }
  };

  const Hermitian<T> matrix_;
  const Sheet<Real<T>> values_;
  const Scratch<Reals<T>> spare_;
  const Scratch<Pack<T>> work_;
};

const Export<run_on_sheets<TridiagonalWorker, EighOptions>> exported_tridiagonal(
    "eigh_tridiagonal", takes_small<kLargestTridiagonal>);

}  // namespace
}  // namespace linwise::lanes
