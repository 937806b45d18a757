// What we use of PyTorch. It is looked up as it is needed, so building needs none of it.
#pragma once

#include <string_view>

#include "frameworks/array.hpp"

namespace linwise::frameworks::torch {

// As `at::Tensor` is: one owning pointer. A handle of the stable interface points to one.
struct Tensor {
  void* body = nullptr;

  Tensor() = default;
  Tensor(Tensor&& other) noexcept : body(std::exchange(other.body, nullptr)) {}
  ~Tensor();
};

using Handle = Tensor*;
using Value = std::uint64_t;  // An argument or a result on the dispatcher's stack.
using Boxed = void (*)(Value* stack, std::uint64_t arguments, std::uint64_t results);

constexpr std::uint64_t kInterfaceVersion = 2ULL << 56 | 10ULL << 48;
constexpr DtypeCodes kCodes = {6, 7, 9, 10, 3, 4};
constexpr int kCpu = 0;

// From the stable interface, torch/csrc/stable/c/shim.h, and then C++'s for what that lacks.
#define LINWISE_TORCH_API(X)                                                             \
  X(new_library, "aoti_torch_library_init_impl",                                         \
    int(const char*, const char*, const char*, std::uint32_t, void**))                   \
  X(implement, "torch_library_impl", int(void*, const char*, Boxed, std::uint64_t))      \
  X(get_rank, "aoti_torch_get_dim", int(Handle, std::int64_t*))                          \
  X(get_sizes, "aoti_torch_get_sizes", int(Handle, std::int64_t**))                      \
  X(get_strides, "aoti_torch_get_strides", int(Handle, std::int64_t**))                  \
  X(get_dtype, "aoti_torch_get_dtype", int(Handle, int*))                                \
  X(get_data, "torch_get_const_data_ptr", int(Handle, void**))                           \
  X(get_writable_data, "torch_get_mutable_data_ptr", int(Handle, void**))                \
  X(is_defined, "aoti_torch_is_defined", int(Handle, bool*))                             \
  X(new_tensor, "aoti_torch_empty_strided",                                              \
    int(std::int64_t, const std::int64_t*, const std::int64_t*, int, int, int, Handle*)) \
  X(delete_tensor, "aoti_torch_delete_tensor_object", int(Handle))                       \
  X(get_text, "torch_string_c_str", int(void*, const char**))                            \
  X(delete_text, "torch_delete_string", int(void*))                                      \
  X(get_threads, "torch_get_num_threads", int(std::uint32_t*))                           \
  X(is_conjugated, "_ZN2at6native7is_conjERKNS_6TensorE", bool(const Tensor&))           \
  X(is_negated, "_ZN2at6native6is_negERKNS_6TensorE", bool(const Tensor&))

inline struct {
#define LINWISE_DECLARE(name, symbol, ...) std::add_pointer_t<__VA_ARGS__> name;
  LINWISE_TORCH_API(LINWISE_DECLARE)
#undef LINWISE_DECLARE
  bool (*has_names)(const void* body) = [](const void*) { return false; };
} api;

inline void find_api(const AddressOf& address_of) {
#define LINWISE_FIND(name, symbol, ...) \
  api.name = reinterpret_cast<decltype(api.name)>(address_of(symbol));
  LINWISE_TORCH_API(LINWISE_FIND)
#undef LINWISE_FIND
  try {
    api.has_names = reinterpret_cast<decltype(api.has_names)>(
        address_of("_ZN2at4impl9has_namesEPKN3c1010TensorImplE"));
  } catch (const std::runtime_error&) {
    // From 2.13 no tensor has them.
  }
}

struct Release {
  void operator()(Handle tensor) const { api.delete_tensor(tensor); }
};
using Owned = std::unique_ptr<Tensor, Release>;

inline Tensor::~Tensor() {
  if (body) api.delete_tensor(new Tensor(std::move(*this)));
}

inline Handle handle_in(Value value) { return reinterpret_cast<Handle>(value); }

inline std::string_view text_in(Value value) {
  const char* text;
  api.get_text(reinterpret_cast<void*>(value), &text);
  return text;
}

}  // namespace linwise::frameworks::torch
