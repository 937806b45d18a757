// The gate in front of TensorFlow's kernels: it takes the place of `Compute` in their classes'
// tables of virtual functions. So no graph changes, and eager code is served too.
#include <charconv>
#include <unordered_map>

#include "frameworks/gate.hpp"
#include "frameworks/tensorflow.hpp"
#include "frameworks/tensorflow_api.hpp"

namespace linwise::frameworks::tensorflow {
namespace {

using Compute = void (*)(Handle kernel, Handle context);

struct Gated {
  Site site;
  std::vector<std::string> flags;
  Compute original;
};

// By the pointer with which an object of the class starts. Never changed once a class is gated.
auto& gated = *new std::unordered_map<const void*, Gated>;
const Site& unreadable = *new Site{"tf", "unreadable"};

// The C API shows a node's attributes only to a kernel's own constructor, so these are C++'s.
const void* node_vtable;
void (*make_slice)(void* slice, const void* node);
bool (*read_flag)(const void* slice, std::string_view name, bool* value);

// An object points past the offset and the type that its table starts with.
void** entries_of(void* vtable) { return static_cast<void**>(vtable) + 2; }

// `OpKernel::def()`, which is inline: the second word of the properties that its own second word
// points to. Null if there is no `NodeDef` there.
const void* node_of(Handle kernel) {
  const void* const* node = static_cast<void* const* const*>(kernel)[1] + 1;
  static const bool is_node = is_readable(node) && *node == node_vtable;
  return is_node ? node : nullptr;
}

// A planner puts its number in the names of the nodes that it traces.
int owner_of(Handle context) {
  constexpr std::string_view kMark = "linwise_planner";
  const Text text = api.GetOpKernelName(context);
  const std::string_view name(text.start, text.length);
  int owner = 0;
  if (const auto at = name.rfind(kMark); at != name.npos) {
    std::from_chars(text.start + at + kMark.size(), text.start + text.length, owner);
  }
  return owner;
}

class KernelInvocation final : public Invocation {
 public:
  KernelInvocation(const Gated& kind, Handle kernel, Handle context)
      : Invocation(&kind.site), kind_(kind), kernel_(kernel), context_(context) {
    if (!read_flags()) site = &unreadable;
    // The context keeps them alive. To hold one would stop the original from writing over it.
    for (int i = 0, count = api.NumInputs(context); i < count; ++i) {
      Handle tensor = nullptr;
      api.GetInput(context, i, &tensor, status_.get());
      describe(Owned(tensor, api.DeleteTensor).get(), add_operand());
    }
  }

  Array allocate(std::size_t result, const Array& form) override {
    require(int(result) < api.NumOutputs(context_) &&
                kCodes[int(form.dtype)] == api.ExpectedOutputDataType(context_, int(result)),
            "it has other results");
    results_.emplace_back(result, new_tensor(form.dtype, form.shape));
    const Array array = array_of(results_.back().second.get());
    require(array.has_form_of(form), "it has another form");
    return array;
  }

  void hand_over() override {
    for (const auto& [number, tensor] : results_) {
      api.SetOutput(context_, number, tensor.get(), status_.get());
    }
  }

  void run_original() override {
    results_.clear();
    kind_.original(kernel_, context_);
  }

  std::vector<Array> original_results() override {
    std::vector<Array> arrays;
    for (int i = 0; i < api.NumOutputs(context_); ++i) {
      const Owned tensor(api.GetMutableOutput(context_, i, status_.get()), api.DeleteTensor);
      if (!tensor) return {};
      arrays.push_back(array_of(tensor.get()));
    }
    return arrays;
  }

 private:
  bool read_flags() {
    const void* node = node_of(kernel_);
    if (!node) return false;
    std::array<void*, 16> slice;  // An `AttrSlice` has two words.
    make_slice(&slice, node);
    for (std::size_t i = 0; i < kind_.flags.size(); ++i) {
      bool value;
      if (!read_flag(&slice, kind_.flags[i], &value)) return false;
      flags[i] = value;
    }
    return true;
  }

  static void describe(Handle tensor, View& view) {
    std::array<std::int64_t, kMostAxes + 1> sizes;
    const int rank = tensor ? std::min<int>(api.NumDims(tensor), sizes.size()) : 0;
    for (int axis = 0; axis < rank; ++axis) sizes[axis] = api.Dim(tensor, axis);
    view.data = tensor ? api.TensorData(tensor) : nullptr;
    view.dtype = tensor ? dtype_of(api.TensorType(tensor), kCodes) : Dtype::kOther;
    view.set_axes({sizes.data(), std::size_t(rank)}, nullptr, false);
  }

  const Gated& kind_;
  const Handle kernel_, context_;
  const Owned status_ = new_status();
  std::vector<std::pair<int, Owned>> results_;
};

void compute_at_gate(Handle kernel, Handle context) {
  const Gated& kind = gated.at(*static_cast<void**>(kernel));
  const int owner = owner_of(context);
  if (!is_gated(owner) || api.NumInputs(context) > int(kMostOperands)) {
    return kind.original(kernel, context);
  }
  KernelInvocation call(kind, kernel, context);
  call.owner = owner;
  serve(call);
}

}  // namespace

void gate_kernels(const AddressOf& address_of, std::span<const KernelClass> classes) {
  find_api(address_of);
  node_vtable = entries_of(address_of("_ZTVN10tensorflow7NodeDefE"));
  make_slice = reinterpret_cast<decltype(make_slice)>(
      address_of("_ZN10tensorflow9AttrSliceC1ERKNS_7NodeDefE"));
  read_flag = reinterpret_cast<decltype(read_flag)>(
      address_of("_ZN10tensorflow14TryGetNodeAttrERKNS_9AttrSliceESt17basic_string_viewIcSt11char_"
                 "traitsIcEEPb"));
  std::vector<void**> places;
  for (const KernelClass& each : classes) {
    // `Compute` follows the two destructors.
    void **entries = entries_of(address_of(each.vtable.c_str())), **place = entries + 2;
    require(*place == address_of(each.compute.c_str()), "its kernels are laid out differently");
    require(make_writable(place), "the system does not let its kernels be replaced");
    gated[entries] = {{"tf", each.name}, each.flags, reinterpret_cast<Compute>(*place)};
    places.push_back(place);
  }
  for (void** place : places) {
    __atomic_store_n(place, reinterpret_cast<void*>(compute_at_gate), __ATOMIC_RELEASE);
  }
}

}  // namespace linwise::frameworks::tensorflow
