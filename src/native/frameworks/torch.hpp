// The gate in front of PyTorch's CPU kernels.
#pragma once

#include <string>

#include "frameworks/array.hpp"

namespace linwise::frameworks::torch {

// Those that can be gated, such as "bmm.out".
std::vector<std::string> operator_names();

// Puts the gate in front of these, or throws if PyTorch lacks a symbol. Call it once.
void gate_operators(const AddressOf& address_of, std::span<const std::string> names);

}  // namespace linwise::frameworks::torch
