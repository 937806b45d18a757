// With a row in each pack, one pass down a panel gives a column's norm, its products with the
// columns still to be reflected, and its overlaps with the reflections before it. No sum runs
// across lanes. Several reflections are applied in two passes, as in the compact WY form (Schreiber
// and Van Loan, 1989), but by substitution with their overlaps in place of a product with T.
#include "kernels/panel.hpp"

#include "support/exponents.hpp"
#include "support/matrix.hpp"
#include "support/sizes.hpp"

namespace linwise {
namespace {

// Long sums are taken in stretches, which keeps their rounding error near that of short ones.
constexpr Index kStretch = 128;

// The sum over [first, last) of what add(sum, i) adds, with four sums under way.
template <class Sum, class Add>
LINWISE_INLINE Sum sum_rows(Index first, Index last, Add add) {
  Sum total{};
  for (Index i = first; i < last;) {
    const Index end = std::min(i + kStretch, last);
    Sum sums[4] = {};
    for (; i + 4 <= end; i += 4) {
      LINWISE_UNROLL for (Index k = 0; k < 4; ++k) sums[k] = add(sums[k], i + k);
    }
    for (; i < end; ++i) sums[0] = add(sums[0], i);
    total = total + ((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }
  return total;
}

// Column j's products with every column, below the diagonal.
template <class T>
Pack<T> tail_products(const Panel<T>& panel, Index j) {
  const Pack<T>* const rows = panel.rows;
  return sum_rows<Pack<T>>(panel.top + j + 1, panel.height, [&](Pack<T> sum, Index i) {
    return plus_inner(sum, spread(rows[i], j), rows[i]);
  });
}

// Lifts column j clear of underflow, and returns the factor. Zero means that it needs no
// reflection.
template <class T>
[[gnu::noinline]] Real<T> lift(Panel<T>& panel, Index j) {
  const Pack<T> diagonal = panel.rows[panel.top + j];
  Reals<T> peak = magnitude(imaginary_part(diagonal));
  for (Index i = panel.top + j + 1; i < panel.height; ++i) {
    peak = larger(magnitude(panel.rows[i]), peak);
  }
  if (peak[j] == 0) return 0;
  const Reals<T> factors = lane_numbers<Real<T>>() == Real<T>(j)
                               ? leveller(larger(peak, magnitude(diagonal)))
                               : splat(Real<T>{1});
  for (Index i = panel.top + j; i < panel.height; ++i) panel.rows[i] = panel.rows[i] * factors;
  return factors[j];
}

template <class T>
void write_head(Panel<T>& panel, Index first) {
  const Reals<T> lanes = lane_numbers<Real<T>>();
  for (Index i = first; i < std::min(Panel<T>::kWidth, panel.height - panel.top); ++i) {
    const Pack<T> identity = select(lanes == Real<T>(i), splat(T{1}), Pack<T>{});
    panel.head[i] = select(lanes < Real<T>(i), panel.rows[panel.top + i], identity);
  }
}

// Reflections `first` to first + Count - 1 of a panel, on Width others.
template <class T, Index Count, Index Width, bool Adjoint>
[[gnu::noinline]] void reflect(const Panel<T>& panel, Index first, Pack<T>* const* given) {
  using P = Pack<T>;
  const Index start = panel.top + first, height = panel.height;
  const Index head_end = std::min(panel.top + Panel<T>::kWidth, height);
  const auto vectors_from = [&](Index i) {
    return i < head_end ? panel.head + (i - panel.top) : panel.rows + i;
  };
  const auto each = [](auto body) __attribute__((always_inline)) {
    LINWISE_UNROLL for (Index k = 0; k < Count; ++k) {
      LINWISE_UNROLL for (Index t = 0; t < Width; ++t) body(k, t);
    }
  };
  P* targets[Width];
  std::copy_n(given, Width, targets);

  P weights[Count][Width], earlier[Count][Width];
  each([&](Index k, Index t) { weights[k][t] = P{}; });
  Index stretches = 0;
  for (Index i = start; i < height;) {
    const Index end = i < head_end ? head_end : std::min(i + kStretch, height);
    if (i > head_end) {
      each([&](Index k, Index t) {
        earlier[k][t] = stretches ? earlier[k][t] + weights[k][t] : weights[k][t];
        weights[k][t] = P{};
      });
      ++stretches;
    }
    for (const P* v = vectors_from(i); i < end; ++i, ++v) {
      P row[Width];
      LINWISE_UNROLL for (Index t = 0; t < Width; ++t) row[t] = targets[t][i];
      each([&](Index k, Index t) {
        weights[k][t] = plus_inner(weights[k][t], spread(*v, first + k), row[t]);
      });
    }
  }
  if (stretches) each([&](Index k, Index t) { weights[k][t] = weights[k][t] + earlier[k][t]; });

  each([&](Index step, Index t) {
    const Index k = Adjoint ? step : Count - 1 - step;
    LINWISE_UNROLL for (Index done = 0; done < step; ++done) {
      const Index l = Adjoint ? done : Count - 1 - done;
      const P overlap = Adjoint ? spread(panel.overlaps[first + k], first + l)
                                : conjugate(spread(panel.overlaps[first + l], first + k));
      weights[k][t] = minus_product(weights[k][t], overlap, weights[l][t]);
    }
    const P tau = spread(panel.taus, first + k);
    weights[k][t] = (Adjoint ? conjugate(tau) : tau) * weights[k][t];
  });

  for (Index i = start; i < height;) {
    const Index end = i < head_end ? head_end : height;
    for (const P* v = vectors_from(i); i < end; ++i, ++v) {
      P row[Width];
      LINWISE_UNROLL for (Index t = 0; t < Width; ++t) row[t] = targets[t][i];
      each([&](Index k, Index t) {
        row[t] = minus_product(row[t], spread(*v, first + k), weights[k][t]);
      });
      LINWISE_UNROLL for (Index t = 0; t < Width; ++t) targets[t][i] = row[t];
    }
  }
}

template <class T, Index Count, bool Adjoint>
void reflect_all(const Panel<T>& panel, Index first, std::span<Pack<T>* const> targets) {
  for (Index t = 0; t < std::ssize(targets); t += kStripPanels<T>) {
    with_fixed<1, kStripPanels<T>>(
        std::min(kStripPanels<T>, std::ssize(targets) - t),
        [&](auto width) { reflect<T, Count, width, Adjoint>(panel, first, &targets[t]); });
  }
}

// As many reflections as have their sums in three quarters of the registers.
template <class T>
constexpr Index kBlock = std::min<Index>(kRegisters / (kIsComplex<T> ? 8 : 4), kPackLanes<T>);

// A block may overhang the last reflection: those beyond it have a tau of zero.
template <class T, bool Adjoint>
void reflect_in_blocks(const Panel<T>& panel, std::span<Pack<T>* const> targets) {
  const Index blocks = ceil_div(panel.reflections, kBlock<T>);
  for (Index step = 0; step < blocks; ++step) {
    const Index first = (Adjoint ? step : blocks - 1 - step) * kBlock<T>;
    const Index count = panel.reflections - first;
    if (count <= 2) {
      reflect_all<T, 2, Adjoint>(panel, first, targets);
    } else if (count <= 4) {
      reflect_all<T, std::min<Index>(4, kBlock<T>), Adjoint>(panel, first, targets);
    } else {
      reflect_all<T, kBlock<T>, Adjoint>(panel, first, targets);
    }
  }
}

}  // namespace

template <class T>
void Panel<T>::factor(Index count) {
  using R = Real<T>;
  using P = Pack<T>;
  const Reals<T> lanes = lane_numbers<R>();
  const Index first = reflections, last = first + count;
  if (first == 0) {
    std::fill_n(overlaps, kWidth, P{});
    taus = P{};
    has_faint_pivot = false;
  }
  P products = tail_products(*this, first);
  for (Index j = first; j < last; ++j) {
    P* const column = rows + top + j;
    const Lanewise<T> is_own = lanes == R(j);
    R lifted = 1;
    if (!(std::real(lane_of(products, j)) >= kLeastSafeSquare<T>) && (lifted = lift(*this, j))) {
      products = tail_products(*this, j);
    }
    Reflector<T> h{};
    P weights{};
    if (lifted) {
      h = reflector(lane_of(*column, j), std::real(lane_of(products, j)));
      const R pivot = std::abs(std::real(lane_of(*column, j)));
      has_faint_pivot |= pivot > 0 && pivot < kEpsilon<T> * std::abs(h.beta);
      overlaps[j] = plus_inner(*column, splat(h.to_vector), products);
      weights = select(lanes > R(j), splat(conjugate(h.tau)) * overlaps[j], P{});
      *column = select(is_own, splat(T(h.beta / lifted)), *column - weights);
    }
    taus = select(is_own, splat(h.tau), taus);

    const P steps = select(is_own, splat(h.to_vector), -(splat(h.to_vector) * weights));
    const auto update = [=](Index i) {
      column[i] = plus_product(select(is_own, P{}, column[i]), spread(column[i], j), steps);
    };
    const Index length = height - top - j;
    if (j + 1 == last) {
      for (Index i = 1; i < length; ++i) update(i);
    } else {
      update(1);
      products = sum_rows<P>(2, length, [=](P sum, Index i) {
        update(i);
        return plus_inner(sum, spread(column[i], j + 1), column[i]);
      });
    }
  }
  reflections = last;
  write_head(*this, first);
}

template <class T>
void Panel<T>::adopt(std::span<const T> given) {
  std::fill_n(overlaps, kWidth, Pack<T>{});
  taus = Pack<T>{};
  reflections = std::ssize(given);
  for (Index j = 0; j < reflections; ++j) {
    set_lane(taus, j, given[j]);
    if (j > 0) overlaps[j] = rows[top + j] + tail_products(*this, j);
  }
  write_head(*this, 0);
}

template <class T>
void Panel<T>::reduce(std::span<Pack<T>* const> targets) const {
  reflect_in_blocks<T, true>(*this, targets);
}

template <class T>
void Panel<T>::restore(std::span<Pack<T>* const> targets) const {
  reflect_in_blocks<T, false>(*this, targets);
}

template <class T>
void Panel<T>::reduce_by_latest(std::span<Pack<T>* const> targets) const {
  reflect_all<T, 1, true>(*this, reflections - 1, targets);
}

template <class T>
Reals<T> Panel<T>::squared_norms(Index first, Reals<T> factors) const {
  return sum_rows<Reals<T>>(
      first, height, [&](Reals<T> sum, Index i) { return sum + squared(rows[i] * factors); });
}

#define INSTANTIATE(T) template struct Panel<T>;
LINWISE_FOR_SCALARS(INSTANTIATE)

}  // namespace linwise
