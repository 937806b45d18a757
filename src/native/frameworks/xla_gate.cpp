#include <map>

#include "frameworks/gate.hpp"
#include "frameworks/xla.hpp"
#include "frameworks/xla_api.hpp"

namespace linwise::frameworks::xla {
namespace {

struct Gated {
  Site site;
  Handler original;
};

auto& gated = *new std::map<std::string, Gated, std::less<>>;

class HandlerInvocation final : public Invocation {
 public:
  HandlerInvocation(const Gated& kind, Frame& frame)
      : Invocation(&kind.site), original_(kind.original), frame_(frame) {
    // Each is a letter, as LAPACK takes it.
    for (Index i = 0; i < std::min<Index>(frame.attributes.count, kMostFlags); ++i) {
      if (frame.attributes.kinds[i] != kNumberAttribute) continue;
      const Number& number = *static_cast<const Number*>(frame.attributes.values[i]);
      flags[i] = *static_cast<const unsigned char*>(number.value);
    }
    for (Index i = 0; i < frame.inputs.count; ++i) {
      const Buffer& x = *frame.inputs.items[i];
      View& view = add_operand();
      view.data = x.data, view.dtype = dtype_of(x.dtype, kCodes);
      view.set_axes({x.sizes, std::size_t(x.rank)}, nullptr, is_matrix(x));
    }
  }

  Array allocate(std::size_t result, const Array& form) override {
    require(Index(result) < frame_.results.count, "it has fewer results");
    const Array array = array_of(*frame_.results.items[result]);
    require(array.has_form_of(form), "it has another form");
    return array;
  }

  void hand_over() override {}

  void run_original() override { error = original_(&frame_); }

  std::vector<Array> original_results() override {
    std::vector<Array> arrays;
    for (Index i = 0; !error && !frame_.future && i < frame_.results.count; ++i) {
      arrays.push_back(array_of(*frame_.results.items[i]));
    }
    return arrays;
  }

  // Only for members of the call's own stack, which come by columns.
  std::vector<Array> original_on(std::span<const Array> members) override {
    const Index inputs = frame_.inputs.count, depth = frame_.inputs.items[0]->rank - 2;
    auto arrays = std::make_unique<std::vector<Array>>(members.begin(), members.end());
    for (Index i = 0; i < frame_.results.count; ++i) {
      const Buffer& x = *frame_.results.items[i];
      Shape shape{members[0].shape[0]};
      shape.insert(shape.end(), x.sizes + depth, x.sizes + x.rank);
      arrays->push_back(
          Array::allocated(Array::dense(nullptr, dtype_of(x.dtype, kCodes), shape, is_matrix(x))));
    }
    std::vector<Buffer> buffers;
    std::vector<const Buffer*> items;
    for (const Array& x : *arrays) {
      buffers.push_back(
          {{sizeof(Buffer), nullptr}, kCodes[int(x.dtype)], x.data, x.rank(), x.shape.data()});
    }
    for (const Buffer& buffer : buffers) items.push_back(&buffer);
    const Buffers own[] = {frame_.inputs, frame_.results};
    frame_.inputs.items = items.data(), frame_.results.items = items.data() + inputs;
    ErrorDisposal failure{{sizeof failure, nullptr}, original_(&frame_)};
    frame_.inputs = own[0], frame_.results = own[1];
    if (failure.error) frame_.api->destroy_error(&failure);
    // A handler that has not finished goes on writing, so its memory is never given back.
    if (std::exchange(frame_.future, nullptr)) return arrays.release(), std::vector<Array>{};
    if (failure.error) return {};
    return {arrays->begin() + inputs, arrays->end()};
  }

  void* error = nullptr;

 private:
  // JAX lays those out by columns.
  bool is_matrix(const Buffer& x) const { return x.rank == frame_.inputs.items[0]->rank; }

  Array array_of(const Buffer& x) const {
    return Array::dense(x.data, dtype_of(x.dtype, kCodes), shape_of(x), is_matrix(x));
  }

  const Handler original_;
  Frame& frame_;
};

}  // namespace

void add_original(const std::string& name, Handler handler) {
  gated[name] = {{"jax", name}, handler};
}

void* run_at_gate(Frame* frame) {
  return handling(frame, [&] {
    const auto kind = gated.find(last_text(frame->attributes));
    require(kind != gated.end(), "the call is damaged");
    --frame->attributes.count;
    void* error = nullptr;
    if (is_gated(0)) {
      HandlerInvocation call(kind->second, *frame);
      serve(call);
      error = call.error;
    } else {
      error = kind->second.original(frame);
    }
    ++frame->attributes.count;
    return error;
  });
}

}  // namespace linwise::frameworks::xla
