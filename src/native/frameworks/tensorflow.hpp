// Our kernels in TensorFlow, on the CPU. These throw if it lacks a symbol, or refuses.
#pragma once

#include <string>

#include "frameworks/array.hpp"

namespace linwise::frameworks::tensorflow {

void register_op(const AddressOf& address_of);

// One of its classes of kernel, by its symbols.
struct KernelClass {
  std::string name, vtable, compute;
  std::vector<std::string> flags;  // Its boolean attributes.
};

// Puts the gate in front of them all, or of none. Call it once.
void gate_kernels(const AddressOf& address_of, std::span<const KernelClass> classes);

}  // namespace linwise::frameworks::tensorflow
