// What we use of TensorFlow's C API. It is looked up as it is needed, so building needs none of it.
#pragma once

#include "frameworks/array.hpp"

namespace linwise::frameworks::tensorflow {

using Handle = void*;
using Owned = std::unique_ptr<void, void (*)(Handle)>;

struct Text {
  const char* start;
  std::size_t length;
};

// From tensorflow/c/: kernels.h, ops.h, tf_status.h and tf_tensor.h. Each is "TF_" and this name.
#define LINWISE_TF_API(X)                                                                          \
  X(NewStatus, Handle())                                                                           \
  X(DeleteStatus, void(Handle))                                                                    \
  X(SetStatus, void(Handle, int, const char*))                                                     \
  X(GetCode, int(Handle))                                                                          \
  X(Message, const char*(Handle))                                                                  \
  X(NewOpDefinitionBuilder, Handle(const char*))                                                   \
  X(OpDefinitionBuilderAddAttr, void(Handle, const char*))                                         \
  X(OpDefinitionBuilderAddInput, void(Handle, const char*))                                        \
  X(OpDefinitionBuilderAddOutput, void(Handle, const char*))                                       \
  X(OpDefinitionBuilderSetShapeInferenceFunction, void(Handle, void (*)(Handle, Handle)))          \
  X(ShapeInferenceContextSetUnknownShape, void(Handle, Handle))                                    \
  X(RegisterOpDefinition, void(Handle, Handle))                                                    \
  X(NewKernelBuilder,                                                                              \
    Handle(const char*, const char*, void* (*)(Handle), void (*)(void*, Handle), void (*)(void*))) \
  X(RegisterKernelBuilder, void(const char*, Handle, Handle))                                      \
  X(OpKernelConstruction_GetAttrSize,                                                              \
    void(Handle, const char*, std::int32_t*, std::int32_t*, Handle))                               \
  X(OpKernelConstruction_GetAttrString, void(Handle, const char*, char*, std::size_t, Handle))     \
  X(OpKernelConstruction_Failure, void(Handle, Handle))                                            \
  X(OpKernelContext_Failure, void(Handle, Handle))                                                 \
  X(NumInputs, int(Handle))                                                                        \
  X(NumOutputs, int(Handle))                                                                       \
  X(GetInput, void(Handle, int, Handle*, Handle))                                                  \
  X(ExpectedOutputDataType, int(Handle, int))                                                      \
  X(NewTensor, Handle(int, const std::int64_t*, int, void*, std::size_t,                           \
                      void (*)(void*, std::size_t, void*), void*))                                 \
  X(AllocateTensor, Handle(int, const std::int64_t*, int, std::size_t))                            \
  X(GetMutableOutput, Handle(Handle, int, Handle))                                                 \
  X(GetOpKernelName, Text(Handle))                                                                 \
  X(SetOutput, void(Handle, int, Handle, Handle))                                                  \
  X(DeleteTensor, void(Handle))                                                                    \
  X(TensorType, int(Handle))                                                                       \
  X(TensorData, void*(Handle))                                                                     \
  X(NumDims, int(Handle))                                                                          \
  X(Dim, std::int64_t(Handle, int))

inline struct {
#define LINWISE_DECLARE(name, ...) std::add_pointer_t<__VA_ARGS__> name;
  LINWISE_TF_API(LINWISE_DECLARE)
#undef LINWISE_DECLARE
} api;

constexpr DtypeCodes kCodes = {1, 2, 8, 18, 3, 9};

inline void find_api(const AddressOf& address_of) {
#define LINWISE_FIND(name, ...) \
  api.name = reinterpret_cast<decltype(api.name)>(address_of("TF_" #name));
  LINWISE_TF_API(LINWISE_FIND)
#undef LINWISE_FIND
}

inline Owned new_status() { return {api.NewStatus(), api.DeleteStatus}; }

inline Array array_of(Handle tensor) {
  Shape shape(api.NumDims(tensor));
  for (int axis = 0; axis < std::ssize(shape); ++axis) shape[axis] = api.Dim(tensor, axis);
  return Array::dense(api.TensorData(tensor), dtype_of(api.TensorType(tensor), kCodes), shape,
                      false);
}

inline Owned new_tensor(Dtype dtype, const Shape& shape) {
  const std::size_t bytes = product(shape) * item_size(dtype);
  const int code = kCodes[int(dtype)], rank = int(shape.size());
  if (bytes < Recycler::kLeastBytes) {
    return {api.AllocateTensor(code, shape.data(), rank, bytes), api.DeleteTensor};
  }
  const auto release = [](void* data, std::size_t, void*) { Recycler::shared().give_back(data); };
  void* data = Recycler::shared().take(bytes);
  return {api.NewTensor(code, shape.data(), rank, data, bytes, release, nullptr), api.DeleteTensor};
}

}  // namespace linwise::frameworks::tensorflow
