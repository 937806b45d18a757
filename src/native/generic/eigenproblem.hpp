// The eigenvalues of a general square, with its eigenvectors or its Schur form: balancing,
// Hessenberg form and the QR iteration (Golub and Van Loan, sections 7.4 to 7.6). The Schur form is
// that of a matrix within a small multiple of epsilon ||A|| of the balanced one.
#pragma once

#include <optional>

#include "generic/balance.hpp"
#include "generic/double_shift.hpp"
#include "generic/eigenvectors.hpp"
#include "generic/hessenberg.hpp"
#include "generic/single_shift.hpp"
#include "generic/standard_blocks.hpp"
#include "task_options.hpp"

namespace linwise::generic {

// Fill in `a.h`, call `isolate_eigenvalues` if need be, and then `solve`.
template <class T, Number V>
class Eigenproblem {
  using R = Real<T>;
  using C = Complex<T>;

 public:
  Eigenproblem(Index n, const EigOptions& options)
      : options_(options),
        work_(n + 1, Similarity<T, V>::packs_a_row(n, options.wanted != Wanted::kValues)),
        values_(1, Rows<T, V>::packs_for(n)),
        a{work_.view, n, Rows<T, V>::packs_for(n), options.wanted != Wanted::kValues} {
    for (Index i = 0; a.has_z && i < n; ++i) {
      a.adjoint_of_z().set(i, i, from_real<Entry<T, V>>(constant<V>(1)));
    }
    a.ties.minds_signs = options.signs != Signs::kRule &&
                         (options.wanted == Wanted::kSchur || (a.has_z && !kIsComplex<T>));
  }

  // Returns where it has an answer.
  Truth<V> solve(Coupled rows, bool is_stacked) {
    Truth<V> is_sound = is_in_range();
    if (options_.wanted != Wanted::kSchur) is_sound = is_sound && equalise_norms(a, rows);
    if (!any(is_sound = is_sound && is_in_range())) return is_sound;
    if (!all(is_sound)) replace_with_zeros(!is_sound);
    reduce_to_hessenberg(a);
    Window<T, V> window(a.n);
    while (window.advance(a) && any(is_sound && !has_tied_step())) {
      sweep(a, window);
      a.ties.is_rounded |= window.is_open();
    }
    if (!any(is_sound = is_sound && window.has_converged())) return is_sound;
    if constexpr (!kIsComplex<T>) standardise_blocks(a);
    is_sound = is_sound && read_values();
    if (options_.wanted == Wanted::kVectors) is_sound = is_sound && find_vectors();
    // How rounding parts a repeated value decides the others' places, and a real matrix's dtypes.
    if (options_.signs != Signs::kRule && !(kIsComplex<T> && is_stacked)) {
      is_sound = is_sound && !has_cluster();
    }
    return is_sound && !has_tied_step();
  }

  // Calls write(a number of its type, its place among the operands, entry(i, j)) for each result.
  template <class Write>
  void write_results(Write write) const {
    if (options_.wanted == Wanted::kSchur) {
      write(T{}, 1, [&](Index i, Index j) { return a.h(i, j); });
      write(T{}, 2, [&](Index i, Index j) { return conjugate(a.adjoint_of_z()(j, i)); });
      return;
    }
    write(C{}, 1, [&](Index i, Index) { return value(i); });
    if (options_.wanted == Wanted::kValues) return;
    // Subtracting from zero leaves no negative zero, as LAPACK has none in a real vector.
    write(C{}, 2,
          [&](Index i, Index j) { return Split<V>{vectors_(j, i).re, 0 - vectors_(j, i).im}; });
  }

 private:
  Split<V> value(Index j) const { return values_.view(0, j); }

  Truth<V> has_tied_step() const {
    return options_.signs == Signs::kRule ? Truth<V>{} : a.ties.in_step;
  }

  // Outside this range LAPACK scales the matrix first. Inside it no square of an entry overflows.
  Truth<V> is_in_range() {
    const R least = std::sqrt(std::numeric_limits<R>::min()) / kEpsilon<R>;
    Reals<T> peak{}, poisons{};
    Lanewise<T> negative_zeros{};
    for (Index i = 0; i < a.n; ++i) {
      for (const Pack<T>& x : std::span(a.h.row(i), a.packs)) {
        peak = larger(magnitude(x), peak), poisons += poison(x);
        negative_zeros |= real_part(x) == 0 && has_sign_bit(real_part(x));
      }
    }
    if constexpr (Vector<V>) {
      a.size = peak, a.ties.had_negative_zero = negative_zeros;
    } else {
      a.size = largest(peak)[0], a.ties.had_negative_zero = any(negative_zeros);
    }
    return a.h.total(poisons) == 0 && a.size <= 1 / least && (a.size >= least || a.size == 0);
  }

  // So that those lanes keep no other waiting.
  void replace_with_zeros(Truth<V> where) {
    for (Index i = 0; i < a.n; ++i) {
      for (Index j = 0; j < a.n; ++j) a.h.set(i, j, select(where, Entry<T, V>{}, a.h(i, j)));
    }
  }

  Truth<V> read_values() {
    V above{}, poisons{};
    for (Index j = 0; j < a.n; ++j) {
      Split<V> value = {real_part(a.h(j, j)), imaginary_part(a.h(j, j))};
      if constexpr (!kIsComplex<T>) {
        const V below = a.h(j + 1, j);
        const V root = any(below != 0)
                           ? square_root(magnitude(below)) * square_root(magnitude(a.h(j, j + 1)))
                           : V{};
        value.im = root - std::exchange(above, root);
      }
      values_.view.set(0, j, value);
      poisons += value.re * 0 + value.im * 0;
    }
    return poisons == 0;
  }

  // Rounding parts a defective value by the root of epsilon.
  Truth<V> has_cluster() const {
    V closest = constant<V>(std::numeric_limits<R>::max());
    for (Index j = 1; j < a.n; ++j) {
      for (Index i = 0; i < j; ++i)
        closest = smaller(closest, modulus_ceiling(value(i) - value(j)));
    }
    return a.ties.in_cluster ||
           (a.ties.is_rounded && closest <= 4 * std::sqrt(kEpsilon<R>) * a.size);
  }

  Truth<V> find_vectors() {
    Rows<C, V> t;
    if constexpr (kIsComplex<T>) {
      t = a.h;
    } else {
      make_triangular(a, t = triangle_.emplace(a.n, a.end()).view);
    }
    substitute_and_expand(t, a.n, values_.view);
    vectors_ = {t.data + a.packs, t.stride};
    const bool is_ours = options_.signs == Signs::kRule;
    const Normalisation how{is_ours ? options_.leading_share : 1, !is_ours && !kIsComplex<T>};
    Truth<V> is_sound = V{} == V{};
    for (Index j = 0; j < a.n; ++j) {
      // The second of a pair is the conjugate of the first.
      const Truth<V> is_second = kIsComplex<T> ? Truth<V>{} : value(j).im < 0;
      if (!all(is_second)) {
        if constexpr (!kIsComplex<T>) is_sound &= make_real_with_its_value(j);
        const Normalised<V> outcome = normalise(vectors_, a.n, j, how, value(j).im != 0);
        is_sound &= is_second || outcome.is_in_range;
        a.ties.in_step |= !is_second && outcome.is_tied;
      }
      for (Index p = 0; any(is_second) && p < a.packs; ++p) {
        Pack<C>& entry = vectors_.row(j)[p];
        entry = select(is_second, conjugate(vectors_.row(j - 1)[p]), entry);
      }
    }
    return is_sound;
  }

  // The imaginary part is only rounding, unless the value lies in a defective cluster.
  Truth<V> make_real_with_its_value(Index j) {
    const Truth<V> is_real = value(j).im == 0;
    Reals<T> real{}, imaginary{};
    for (Pack<C>& entry : std::span(vectors_.row(j), a.packs)) {
      real += squared(entry.re), imaginary += squared(entry.im);
      entry.im = select(is_real, Reals<T>{}, entry.im);
    }
    return !is_real || a.h.total(imaginary) <= 4 * a.h.total(real);
  }

  const EigOptions& options_;
  const ScratchRows<T, V> work_;
  const ScratchRows<C, V> values_;
  std::optional<ScratchRows<C, V>> triangle_;
  Rows<C, V> vectors_{};

 public:
  Similarity<T, V> a;
};

// The job's matrix at that position, by itself. Returns whether it has written the results.
template <class T>
bool solve_alone(const Job& job, const EigOptions& options, Index position);

}  // namespace linwise::generic
