#pragma once

namespace linwise {

// An eigenvector is scaled so that its first entry above this share of the largest is real and
// positive. Taking the largest itself would let rounding decide vectors such as (1, -1).
// ops/eigh.py has the same number.
constexpr double kLeadingShare = 0.37;

}  // namespace linwise
