// Whose signs eigenvectors and singular vectors are given.
//
// LAPACK's follow from its steps: the reflections, the direction and shifts of its iterations, the
// signs of their rotations, and where it splits, tears and deflates. Our kernels take the same
// steps, so their signs are LAPACK's unless rounding decides a step. That is called a tie.
#pragma once

#include <array>

#include "job.hpp"

namespace linwise {

enum class Signs {
  kRule,     // The caller goes on to apply kernels/phase.hpp.
  kDivide,   // Those of syevd and gesdd.
  kDeflate,  // Of gesdd in OpenBLAS 0.3.34, which deflates at eight times the tolerance.
  kEarlier,  // Of syevd in MKL, whose rotations have the signs of LAPACK before 3.10.
  kIterate,  // Of syev, gesvd, geev and gees, which never divide.
  kLargest,  // Of inverse iteration: a tridiagonal matrix's vector has a positive largest entry.
};
inline constexpr std::array kSignsNames = {"rule",    "divide",  "deflate",
                                           "earlier", "iterate", "largest"};

// LAPACK divides a matrix until its pieces have no more rows than this.
constexpr Index kLargestLeaf = 25;

// Above this, LAPACK's general eigenproblem takes many shifts at once, and we do not follow.
constexpr Index kLargestForFewShifts = 75;

// A small matrix with a tie is doubted. Larger ones have them too often, at low rank or in
// clusters.
constexpr bool minds_ties(Signs signs, Index n) { return signs != Signs::kRule && n <= 32; }

// syevr tends to give a singular matrix a least value above zero, and programs take its root.
constexpr bool minds_zeros(Signs signs) { return signs == Signs::kLargest; }

// Numbers this close, as a share of the matrix's norm, count as tied. It is epsilon to the 2/3:
// far above the error that the steps gather, and far below the gaps that chance leaves.
template <class R>
constexpr R kTie = sizeof(R) == 4 ? 0x1p-16 : 0x1p-35;

}  // namespace linwise
