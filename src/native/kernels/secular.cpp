// The values are the roots of 1 / rho + sum z[i]^2 / (poles[i] - x), one after each pole. Each lane
// finds one, by modelling the terms on either side as a constant and one pole (the middle way of
// Li, Solving secular equations stably and efficiently, 1993), inside a bracket.
//
// z is then replaced by the vector for which those roots are exact, so the vectors are orthogonal
// however close the roots are (Gu and Eisenstat, 1994).
#include "kernels/secular.hpp"

#include "support/exponents.hpp"
#include "support/parallel.hpp"

namespace linwise {
namespace {

using V = Vec<double>;

// It takes four or five. This leaves room to halve a bracket down to its last digit.
constexpr int kMostIterations = 200;

V looked_up(const double* table, V numbers) {
  V values{};
  for (Index lane = 0; lane < kLanes<double>; ++lane) values[lane] = table[Index(numbers[lane])];
  return values;
}

// From b up to a, or between their squares, with a small relative error.
template <class A>
LINWISE_INLINE V apart(A a, V b, bool is_squared) {
  return is_squared ? (a - b) * (a + b) : a - b;
}

// The terms on one side of a root, and their derivative.
struct Terms {
  V value{}, slope{};

  LINWISE_INLINE void add(double z, V ratio) { value += z * ratio, slope += ratio * ratio; }
};

// The root of constant - near / x + far / (gap - x): between its poles, or else beyond both.
V root_of_model(V constant, V near, V far, V gap, Mask<V> is_beyond) {
  const V middle = constant * gap + near + far, other = constant * gap - near + far;
  const V root = square_root(other * other + 4 * near * far);
  const V stable = middle > 0 ? middle + root : middle - root;
  const Mask<V> is_smaller = (middle > 0) ^ is_beyond;
  return (is_smaller ? 2 * near * gap : stable) / (is_smaller ? stable : 2 * constant);
}

// One end may be the pole at zero, and the root far nearer to it than to the other end.
V between(V low, V high) {
  const V product = low * high, mean = square_root(product);
  return product > 0 ? (high > 0 ? mean : -mean) : (low + high) / 16;
}

}  // namespace

Secular::Secular(Index count, const double* poles, const double* z, double rho, bool is_squared)
    : count_(count),
      poles_(poles),
      z_(z),
      rho_(rho),
      is_squared_(is_squared),
      origins_(count + kWidth),
      offsets_(count + kWidth),
      fitted_z_(count + kWidth) {}

template <bool IsSquared>
bool Secular::find_roots(Index first, double epsilon) {
  // Spare lanes repeat the last root, which is modelled by the two poles before it.
  const V numbers = smaller(lane_numbers<double>() + double(first), splat(count_ - 1.0));
  const Mask<V> is_last = numbers == count_ - 1.0;
  const V split = is_last ? numbers - 1 : numbers;
  const V left = looked_up(poles_, split), right = looked_up(poles_, split + 1);
  const V left_z = looked_up(z_, split), right_z = looked_up(z_, split + 1);
  const Index first_mixed = std::min(first + 1, count_ - 1),
              first_above = std::min(first + kWidth, count_);

  Mask<V> is_from_right = is_last, is_open = ~Mask<V>{};
  const V width = apart(right, left, IsSquared);
  V origin = is_last ? right : left, low{}, high = is_last ? splat(2 * rho_) : width;
  V offset = is_last ? high / 4 : high / 2;
  for (int iteration = 0; iteration < kMostIterations && any(is_open); ++iteration) {
    const auto ratio = [&](Index i) {
      return z_[i] * quick_reciprocal(apart(poles_[i], origin, IsSquared) - offset);
    };
    // The nearest poles come last, since their terms are usually the largest.
    Terms below, above;
    for (Index i = 0; i < first_mixed; ++i) below.add(z_[i], ratio(i));
    for (Index i = count_ - 1; i >= first_above; --i) above.add(z_[i], ratio(i));
    for (Index i = first_mixed; i < first_above; ++i) {
      below.add(z_[i], double(i) <= split ? ratio(i) : 0);
      above.add(z_[i], double(i) <= split ? 0 : ratio(i));
    }
    const V value = 1 / rho_ + below.value + above.value;
    const V noise = kEpsilon<double> * (1 / rho_ + magnitude(below.value) + magnitude(above.value));
    const V to_left = apart(left, origin, IsSquared) - offset;
    const V to_right = apart(right, origin, IsSquared) - offset;
    if (iteration == 0) {
      // The sign at the middle tells which pole is nearer. The first model has their own weights.
      const Mask<V> moves = (value < 0) & ~is_last;
      is_from_right |= moves;
      origin = is_from_right ? right : left;
      offset = moves ? to_left : offset;
      high = moves ? 0 : high;
      below.slope = left_z * left_z / (to_left * to_left);
      above.slope = right_z * right_z / (to_right * to_right);
    }
    low = value < 0 ? offset : low;
    high = value < 0 ? high : offset;
    const V of_left = to_left * below.slope, of_right = to_right * above.slope;
    const V left_weight = to_left * of_left, right_weight = to_right * of_right;
    const V next = root_of_model(
        value - of_left - of_right, is_from_right ? right_weight : left_weight,
        is_from_right ? left_weight : right_weight, is_from_right ? -width : width, is_last);
    const Mask<V> is_inside = (next >= low) & (next <= high) & (next != 0);
    // Convergence is quadratic, so after a step of half the digits they are all there.
    const Mask<V> is_last_step =
        iteration == 0 ? Mask<V>{}
                       : magnitude(next - offset) <= std::sqrt(epsilon) / 8 * magnitude(offset);
    is_open &= (magnitude(value) > noise) & (high - low > 2 * kEpsilon<double> * magnitude(offset));
    const Mask<V> is_new = (next != low) & (next != high);
    offset = is_open ? (is_last_step | (is_inside & is_new)) ? next : between(low, high) : offset;
    is_open &= ~is_last_step;
  }
  store(&origins_[first], origin);
  store(&offsets_[first], offset);
  return !any(is_open);
}

void Secular::fit_z(Index first) {
  const V numbers = smaller(lane_numbers<double>() + double(first), splat(count_ - 1.0));
  const V own = looked_up(poles_, numbers);
  V product = splat(1 / rho_);
  for (Index j = 0; j < count_; ++j) {
    const V gap = apart(poles_[j], own, is_squared_);
    const V distance = apart(origins_[j], own, is_squared_) + offsets_[j];
    product *= gap == 0 ? distance : distance * quick_reciprocal(gap);
  }
  const V size = square_root(product);
  store(&fitted_z_[first], looked_up(z_, numbers) < 0 ? -size : size);
}

bool Secular::solve(double epsilon, int limit) {
  const int threads =
      threads_for(static_cast<double>(count_ * count_), kElementsPerThread / 6, limit);
  const bool has_converged = all_ranges(count_, kWidth, threads, [&](Index first, Index count) {
    bool all_converged = true;
    for (Index j = first; j < first + count; j += kWidth)
      all_converged &= is_squared_ ? find_roots<true>(j, epsilon) : find_roots<false>(j, epsilon);
    return all_converged;
  });
  if (!has_converged) return false;
  parallel_ranges(count_, kWidth, threads, [&](Index first, Index count) {
    for (Index j = first; j < first + count; j += kWidth) fit_z(j);
  });
  return true;
}

template <class R>
void Secular::write_vectors(Side side, Index first, const Index* order, Matrix<R> vectors) const {
  const Scratch<V> entries(count_);
  for (Index j = 0; j < vectors.cols; j += kWidth) {
    const V origin = load(&origins_[first + j]), offset = load(&offsets_[first + j]);
    V squares{};
    for (Index i = 0; i < count_; ++i) {
      const double weight = side == kLeft ? fitted_z_[i] * poles_[i] : fitted_z_[i];
      entries[i] = weight * quick_reciprocal(apart(poles_[i], origin, is_squared_) - offset);
      if (side == kLeft && i == 0) entries[i] = splat(-1 / std::sqrt(rho_));
      squares += entries[i] * entries[i];
    }
    const V scale = 1 / square_root(squares);
    for (Index i = 0; i < count_; ++i) {
      store(vectors.at(i, j), __builtin_convertvector(
                                  unless_negligible<R>(entries[order[i]] * scale), Vec<R, kWidth>));
    }
  }
}

#define INSTANTIATE(R) \
  template void Secular::write_vectors(Side, Index, const Index*, Matrix<R>) const;
LINWISE_FOR_REALS(INSTANTIATE)

}  // namespace linwise
