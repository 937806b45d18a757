// The op "Linwise". Its attribute `call` is a call's description. After that call's results comes
// one more, with the numbers of the doubtful matrices.
#include "frameworks/call.hpp"
#include "frameworks/tensorflow.hpp"
#include "frameworks/tensorflow_api.hpp"

namespace linwise::frameworks::tensorflow {
namespace {

constexpr int kInvalidArgument = 3, kResourceExhausted = 8;

// TensorFlow has set a status already.
struct Refusal {};

void check(Handle status) {
  if (api.GetCode(status) != 0) throw Refusal{};
}

// Runs body(status), and gives the status to `report` if it fails.
template <class Report, class Body>
void reporting(Report report, Body body) {
  const Owned status = new_status();
  try {
    return body(status.get());
  } catch (const Refusal&) {
  } catch (const std::bad_alloc&) {
    api.SetStatus(status.get(), kResourceExhausted, "linwise is out of memory");
  } catch (const std::invalid_argument& error) {
    api.SetStatus(status.get(), kInvalidArgument, error.what());
  }
  report(status.get());
}

Array allocate(Handle context, int output, const Shape& shape, Handle status) {
  const Owned tensor =
      new_tensor(dtype_of(api.ExpectedOutputDataType(context, output), kCodes), shape);
  api.SetOutput(context, output, tensor.get(), status);
  check(status);
  return array_of(tensor.get());
}

void* create(Handle construction) {
  const Call* call = nullptr;
  const auto report = std::bind_front(api.OpKernelConstruction_Failure, construction);
  reporting(report, [&](Handle status) {
    std::int32_t items, length;
    api.OpKernelConstruction_GetAttrSize(construction, "call", &items, &length, status);
    check(status);
    std::string description(length, ' ');
    api.OpKernelConstruction_GetAttrString(construction, "call", description.data(), length,
                                           status);
    check(status);
    call = &Call::described_by(description);
  });
  return const_cast<Call*>(call);
}

void compute(void* created, Handle context) {
  const Call& call = *static_cast<const Call*>(created);
  reporting(std::bind_front(api.OpKernelContext_Failure, context), [&](Handle status) {
    std::vector<Array> arrays;
    for (int i = 0; i < api.NumInputs(context); ++i) {
      Handle tensor = nullptr;
      api.GetInput(context, i, &tensor, status);
      check(status);
      arrays.push_back(array_of(Owned(tensor, api.DeleteTensor).get()));
    }
    const Shape stack = call.stack_of(arrays);
    const int results = int(call.result_count());
    if (api.NumOutputs(context) != results + 1) throw std::invalid_argument("the op is damaged");
    for (int i = 0; i < results; ++i) {
      arrays.push_back(allocate(context, i, call.result_shape(i, stack), status));
    }
    const auto doubtful = call.run(arrays);
    const Array numbers = allocate(context, results, {std::ssize(doubtful)}, status);
    std::ranges::copy(doubtful, static_cast<std::int64_t*>(numbers.data));
  });
}

}  // namespace

void register_op(const AddressOf& address_of) {
  find_api(address_of);
  const auto report = [](Handle status) { throw std::runtime_error(api.Message(status)); };
  reporting(report, [](Handle status) {
    const Handle op = api.NewOpDefinitionBuilder("Linwise");
    api.OpDefinitionBuilderAddAttr(op, "call: string");
    api.OpDefinitionBuilderAddAttr(op, "Tin: list({float, double, complex64, complex128, int32})");
    api.OpDefinitionBuilderAddAttr(
        op, "Tout: list({float, double, complex64, complex128, int32, int64})");
    api.OpDefinitionBuilderAddInput(op, "operands: Tin");
    api.OpDefinitionBuilderAddOutput(op, "results: Tout");
    api.OpDefinitionBuilderAddOutput(op, "doubtful: int64");
    api.OpDefinitionBuilderSetShapeInferenceFunction(op, api.ShapeInferenceContextSetUnknownShape);
    api.RegisterOpDefinition(op, status);
    check(status);
    const Handle kernel = api.NewKernelBuilder("Linwise", "CPU", create, compute, nullptr);
    api.RegisterKernelBuilder("Linwise", kernel, status);
    check(status);
  });
}

}  // namespace linwise::frameworks::tensorflow
