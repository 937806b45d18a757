// PyTorch's own CPU kernels, called with the arguments on its dispatcher's stack.
//
// The stable interface can replace a kernel, but not reach the one that it replaced. Each is also a
// C++ function, whose symbol spells out its parameters.
#pragma once

#include <bit>
#include <optional>
#include <tuple>

#include "frameworks/torch_api.hpp"

namespace linwise::frameworks::torch {

constexpr std::size_t kMostArguments = 5, kMostResults = 4;

using Results = std::array<Owned, kMostResults>;

using Text = std::string_view;

// For each type of parameter: its argument from a value of the stack, how that value is released,
// and unless it is a tensor, the flag that stands for it in a key.
template <class Type>
struct Argument {
  static Type from(Value value) { return *handle_in(value); }
  static void release(Value value) { api.delete_tensor(handle_in(value)); }
  static constexpr std::uint64_t (*as_flag)(Value) = nullptr;
};

template <>
struct Argument<bool> {
  static bool from(Value value) { return value & 1; }
  static void release(Value) {}
  static std::uint64_t as_flag(Value value) { return from(value); }
};

template <>
struct Argument<double> {
  static double from(Value value) { return std::bit_cast<double>(value); }
  static void release(Value) {}
  static std::uint64_t as_flag(Value value) { return value ? value : 1; }  // Zero is for None.
};

template <>
struct Argument<Text> {
  static Text from(Value value) { return text_in(value); }
  static void release(Value value) { api.delete_text(reinterpret_cast<void*>(value)); }

  // Its letters, or all ones if there are none or they do not fit.
  static std::uint64_t as_flag(Value value) {
    std::uint64_t flag = 0;
    const Text text = from(value);
    if (text.empty() || text.size() > sizeof flag) return -1;
    text.copy(reinterpret_cast<char*>(&flag), text.size());
    return flag;
  }
};

template <class Type>
struct Argument<std::optional<Type>> {
  static Value* inner(Value value) { return reinterpret_cast<Value*>(value); }
  static std::optional<Type> from(Value value) {
    return value ? std::optional(Argument<Type>::from(*inner(value))) : std::nullopt;
  }
  static void release(Value value) {
    Argument<Type>::release(*std::unique_ptr<Value>(inner(value)));
  }
  static std::uint64_t as_flag(Value value) {
    return value ? Argument<Type>::as_flag(*inner(value)) : 0;
  }
};

struct Parameter {
  void (*release)(Value);
  std::uint64_t (*as_flag)(Value);
};

struct Operator {
  const char *name, *symbol;
  std::span<const Parameter> parameters;
  bool has_out;  // As its last parameter.
  Results (*call)(void* function, const Value* stack);
};

using Pair = std::tuple<Tensor, Tensor>;
using Triple = std::tuple<Tensor, Tensor, Tensor>;
using Quadruple = std::tuple<Tensor, Tensor, Tensor, Tensor>;

template <class... Tensors>
Results results_in(std::tuple<Tensors...>&& tensors) {
  return std::apply([](auto&... x) { return Results{Owned(new Tensor(std::move(x)))...}; },
                    tensors);
}
inline Results results_in(Tensor&& tensor) { return {Owned(new Tensor(std::move(tensor)))}; }
inline Results results_in(Tensor&) { return {}; }

template <class... Types>
constexpr Parameter kParameters[] = {{Argument<Types>::release, Argument<Types>::as_flag}...};

template <class Result, class... Types>
constexpr Operator described(const char* name, const char* symbol) {
  const auto call = [](void* function, const Value* stack) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      const auto typed = reinterpret_cast<Result (*)(Types...)>(function);
      return results_in(typed(Argument<Types>::from(stack[I])...));
    }(std::index_sequence_for<Types...>{});
  };
  return {name, symbol, kParameters<Types...>, std::is_reference_v<Result>, call};
}

using In = const Tensor&;

#define LINWISE_CPU(name, rest) "_ZN2at3cpu" name "ERKNS_6TensorE" rest
#define LINWISE_TEXT "St17basic_string_viewIcSt11char_traitsIcEE"

inline constexpr std::array kOperators = {
    described<Tensor, In, In>("bmm", LINWISE_CPU("3bmm", "S3_")),
    described<Tensor&, In, In, Tensor&>("bmm.out", LINWISE_CPU("8bmm_outf", "S3_RS1_")),
    described<Pair, In, bool, bool>("linalg_cholesky_ex",
                                    LINWISE_CPU("18linalg_cholesky_ex", "bb")),
    described<Tensor, In, In, bool>("_cholesky_solve_helper",
                                    LINWISE_CPU("22_cholesky_solve_helper", "S3_b")),
    described<Tensor, In, In, bool, bool, bool>("linalg_solve_triangular",
                                                LINWISE_CPU("23linalg_solve_triangular", "S3_bbb")),
    described<Triple, In, bool, bool>("linalg_lu_factor_ex",
                                      LINWISE_CPU("19linalg_lu_factor_ex", "bb")),
    described<Tensor, In, In, In, bool, bool>("linalg_lu_solve",
                                              LINWISE_CPU("15linalg_lu_solve", "S3_S3_bb")),
    described<Triple, In, bool>("linalg_lu", LINWISE_CPU("9linalg_lu", "b")),
    described<Quadruple, In, In, bool, bool>("_linalg_solve_ex",
                                             LINWISE_CPU("16_linalg_solve_ex", "S3_bb")),
    described<Pair, In, bool>("linalg_inv_ex", LINWISE_CPU("13linalg_inv_ex", "b")),
    described<Triple, In>("_linalg_det", LINWISE_CPU("11_linalg_det", "")),
    described<Quadruple, In>("_linalg_slogdet", LINWISE_CPU("15_linalg_slogdet", "")),
    described<Pair, In, Text>("linalg_qr", LINWISE_CPU("9linalg_qr", LINWISE_TEXT)),
    described<Pair, In, Text, bool>("_linalg_eigh",
                                    LINWISE_CPU("12_linalg_eigh", LINWISE_TEXT "b")),
    described<Triple, In, bool, bool, std::optional<Text>>(
        "_linalg_svd", LINWISE_CPU("11_linalg_svd", "bbSt8optionalI" LINWISE_TEXT "E")),
    described<Quadruple, In, In, std::optional<double>, std::optional<Text>>(
        "linalg_lstsq",
        "_ZN2at25compositeexplicitautograd12linalg_lstsqERKNS_6TensorES3_St8optionalIdES4_"
        "I" LINWISE_TEXT "E"),
    described<Pair, In>("linalg_eig", LINWISE_CPU("10linalg_eig", "")),
    described<Tensor, In>("_linalg_eigvals", LINWISE_CPU("15_linalg_eigvals", "")),
    described<Tensor, In>("linalg_matrix_exp", LINWISE_CPU("17linalg_matrix_exp", "")),
};

}  // namespace linwise::frameworks::torch
