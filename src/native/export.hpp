// How a kernel becomes known to Python. Beside `void name(const Job&, const ItsOptions&)`, write
//
//   const Export<name> exported("name", objection);
//
// `ItsOptions` is made from `Options` once, when the kernel is bound to a task.
#pragma once

#include <memory>

#include "job.hpp"
#include "options.hpp"

namespace linwise {

// Why a kernel cannot take these inputs without LAPACK, or nothing. Only their sizes are filled in.
using Objection = std::string (*)(Scalar scalar, std::span<const Operand> inputs);

struct Exported {
  const char* name;
  Objection objection;
  std::shared_ptr<const void> (*read_options)(const Options&);
  void (*run)(const Job&, const void* options);
  const Exported* next;
};

inline constexpr char kKernelCapsule[] = "linwise.kernel";
inline const Exported* first_exported = nullptr;  // In this library.

template <auto Kernel>
class Export;

template <class Own, void (*Kernel)(const Job&, const Own&)>
class Export<Kernel> : Exported {
 public:
  Export(const char* name, Objection objection)
      : Exported{name, objection, read, call, first_exported} {
    first_exported = this;
  }

 private:
  static std::shared_ptr<const void> read(const Options& options) {
    return std::make_shared<Own>(options);
  }
  static void call(const Job& job, const void* own) { Kernel(job, *static_cast<const Own*>(own)); }
};

inline std::string takes_all(Scalar, std::span<const Operand>) { return {}; }

// Operand number `Which` may have up to `Largest` rows and columns.
template <Index Largest, int Which = 0>
std::string takes_small(Scalar, std::span<const Operand> inputs) {
  if (inputs[Which].rows <= Largest && inputs[Which].cols <= Largest) return {};
  return "above " + std::to_string(Largest) + " rows it is left to LAPACK";
}

}  // namespace linwise
