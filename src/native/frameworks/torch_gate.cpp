// It is each operator's kernel for the dispatch key CPU. Autograd, `vmap`, autocasting and tracers
// are all above that, and no other device's call comes here.
#include <cstring>

#include "frameworks/gate.hpp"
#include "frameworks/torch.hpp"
#include "frameworks/torch_operators.hpp"

namespace linwise::frameworks::torch {
namespace {

struct Gated {
  Site site;
  void* original;
};

auto& gated = *new std::array<Gated, kOperators.size()>;

void describe(Handle tensor, View& view, bool is_written = false) {
  bool is_defined;
  api.is_defined(tensor, &is_defined);
  std::int64_t rank = 0, *sizes = nullptr, *strides = nullptr;
  view.data = nullptr, view.dtype = Dtype::kOther;
  if (int code; is_defined && !api.is_conjugated(*tensor) && !api.is_negated(*tensor) &&
                !api.has_names(tensor->body)) {
    api.get_rank(tensor, &rank), api.get_sizes(tensor, &sizes), api.get_strides(tensor, &strides);
    api.get_dtype(tensor, &code), view.dtype = dtype_of(code, kCodes);
    (is_written ? api.get_writable_data : api.get_data)(tensor, &view.data);
  }
  view.set_axes({sizes, std::size_t(rank)}, strides, false);
  if (!view.data && product(view.sizes()) > 0) view.dtype = Dtype::kOther;
}

Array array_of(Handle tensor, bool is_written = false) {
  View view;
  describe(tensor, view, is_written);
  return view.array();
}

Owned new_tensor(const Array& like) {
  Handle tensor;
  if (api.new_tensor(like.rank(), like.shape.data(), like.strides.data(), kCodes[int(like.dtype)],
                     kCpu, 0, &tensor))
    throw std::bad_alloc();
  return Owned(tensor);
}

bool overlap(const Array& a, const Array& b) {
  const auto end = [](const Array& x) -> void* { return static_cast<char*>(x.data) + x.bytes(); };
  return a.data < end(b) && b.data < end(a);
}

// It owns the arguments, and leaves the results on the stack.
class OperatorInvocation final : public Invocation {
 public:
  OperatorInvocation(std::size_t number, Value* stack)
      : Invocation(&gated[number].site),
        operator_(kOperators[number]),
        original_(gated[number].original),
        stack_(stack) {
    std::copy_n(stack, operator_.parameters.size(), arguments_.begin());
  }

  ~OperatorInvocation() {
    for (std::size_t i = 0; i < operator_.parameters.size(); ++i) {
      if (arguments_[i]) operator_.parameters[i].release(arguments_[i]);
    }
  }

  void read_arguments() {
    auto flag = flags.begin();
    for (std::size_t i = 0; i < operator_.parameters.size() - has_out(); ++i) {
      if (const auto as_flag = operator_.parameters[i].as_flag) {
        *flag++ = as_flag(arguments_[i]);
      } else {
        describe(handle_in(arguments_[i]), add_operand());
      }
    }
  }

  int most_threads() const override {
    std::uint32_t threads = 1;
    api.get_threads(&threads);
    return int(threads);
  }

  Array allocate(std::size_t result, const Array& form) override {
    if (!has_out()) return array_of((results_.at(result) = new_tensor(form)).get(), true);
    const Array out = array_of(handle_in(out_argument()), true);
    require(out.has_form_of(form), "`out` has another form");
    for (const Array& operand : arrays()) require(!overlap(out, operand), "`out` is an operand");
    return out;
  }

  void hand_over() override {
    if (has_out()) results_[0].reset(handle_in(std::exchange(out_argument(), 0)));
    for (result_count_ = 0; result_count_ < kMostResults && results_[result_count_];) {
      stack_[result_count_] = reinterpret_cast<Value>(results_[result_count_].release());
      ++result_count_;
    }
  }

  void run_original() override {
    results_ = {};
    results_ = operator_.call(original_, arguments_.data());
    hand_over();
  }

  std::vector<Array> original_results() override {
    std::vector<Array> all;
    for (std::size_t i = 0; i < result_count_; ++i) all.push_back(array_of(handle_in(stack_[i])));
    return all;
  }

  // Each operand is dense.
  std::vector<Array> original_on(std::span<const Array> operands) override {
    if (has_out()) return {};
    std::vector<Owned> tensors;
    auto arguments = arguments_;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Handle tensor = tensors.emplace_back(new_tensor(operands[i])).get();
      std::memcpy(array_of(tensor, true).data, operands[i].data, operands[i].bytes());
      arguments[i] = reinterpret_cast<Value>(tensor);
    }
    std::vector<Array> all;
    try {
      for (Owned& result : operator_.call(original_, arguments.data())) {
        if (!result) break;
        all.push_back(array_of(result.get()));
        all.back().owner = std::move(result);
      }
    } catch (const std::exception&) {
      // The whole call will raise it again, with the matrix's true number.
    }
    return all;
  }

 private:
  bool has_out() const { return operator_.has_out; }
  Value& out_argument() { return arguments_[operator_.parameters.size() - 1]; }

  const Operator& operator_;
  void* const original_;
  Value* const stack_;
  std::array<Value, kMostArguments> arguments_;
  Results results_;
  std::size_t result_count_ = 0;
};

void run_at_gate(std::size_t number, Value* stack) {
  OperatorInvocation call(number, stack);
  if (!is_gated(0)) return call.run_original();
  call.read_arguments();
  serve(call);
}

// A kernel is not told which operator it serves.
constexpr auto kKernels = []<std::size_t... I>(std::index_sequence<I...>) {
  return std::array<Boxed, sizeof...(I)>{
      [](Value* stack, std::uint64_t, std::uint64_t) { run_at_gate(I, stack); }...};
}(std::make_index_sequence<kOperators.size()>{});

}  // namespace

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const Operator& each : kOperators) names.push_back(each.name);
  return names;
}

void gate_operators(const AddressOf& address_of, std::span<const std::string> names) {
  find_api(address_of);
  for (std::size_t i = 0; i < kOperators.size(); ++i) {
    gated[i] = {{"torch", kOperators[i].name}, address_of(kOperators[i].symbol)};
  }
  // It is never deleted, since another thread could be inside one of its kernels.
  void* library;
  require(api.new_library("aten", "CPU", "linwise", 0, &library) == 0, "it refused a library");
  for (std::size_t i = 0; i < kOperators.size(); ++i) {
    if (std::ranges::find(names, kOperators[i].name) == names.end()) continue;
    require(api.implement(library, kOperators[i].name, kKernels[i], kInterfaceVersion) == 0,
            "it refused a kernel");
  }
}

}  // namespace linwise::frameworks::torch
