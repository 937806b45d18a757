#include "frameworks/call.hpp"
#include "frameworks/xla.hpp"
#include "frameworks/xla_api.hpp"

namespace linwise::frameworks::xla {

void* run_kernel(Frame* frame) {
  return handling(frame, [&]() -> void* {
    const auto &inputs = frame->inputs, &results = frame->results;
    require(inputs.count >= 1 && results.count >= 3, "the call is damaged");
    const Call& call = Call::described_by(last_text(frame->attributes));
    std::vector<Array> arrays;
    for (Index i = 0; i < inputs.count; ++i) {
      const Buffer& x = *inputs.items[i];
      arrays.push_back(call.input(i, x.data, dtype_of(x.dtype, kCodes), shape_of(x)));
    }
    for (Index i = 0; i < results.count - 2; ++i) {
      const Buffer& x = *results.items[i];
      arrays.push_back(Array::dense(x.data, dtype_of(x.dtype, kCodes), shape_of(x), false));
    }
    const auto doubtful = call.run(arrays);
    const Buffer &numbers = *results.items[results.count - 2],
                 &count = *results.items[results.count - 1];
    *static_cast<std::int32_t*>(count.data) = static_cast<std::int32_t>(doubtful.size());
    if (doubtful.empty()) return nullptr;
    auto* first = static_cast<std::int32_t*>(numbers.data);
    std::fill(std::ranges::copy(doubtful, first).out, first + numbers.sizes[0], doubtful.back());
    return nullptr;
  });
}

}  // namespace linwise::frameworks::xla
