// A framework's tensor, or a stack of ours, as memory with a shape.
#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "executor/stack_loop.hpp"
#include "recycler.hpp"

namespace linwise::frameworks {

// The first four are those of `Scalar`. interpose/frameworks/values.py has the same order.
enum class Dtype { kFloat32, kFloat64, kComplex64, kComplex128, kInt32, kInt64, kOther };

// What a framework calls each, in that order.
using DtypeCodes = std::array<int, int(Dtype::kOther)>;

inline Dtype dtype_of(int code, const DtypeCodes& codes) {
  return static_cast<Dtype>(std::ranges::find(codes, code) - codes.begin());
}

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument(otherwise);
}

// Calls body(T{}) for the dtype's own type.
template <class Body>
auto with_type(Dtype dtype, Body body) {
  switch (dtype) {
    case Dtype::kFloat32:
      return body(float{});
    case Dtype::kFloat64:
      return body(double{});
    case Dtype::kComplex64:
      return body(std::complex<float>{});
    case Dtype::kComplex128:
      return body(std::complex<double>{});
    case Dtype::kInt32:
      return body(std::int32_t{});
    case Dtype::kInt64:
      return body(std::int64_t{});
    default:
      throw std::invalid_argument("the kernels lack this dtype");
  }
}

inline Index item_size(Dtype dtype) {
  return with_type(dtype, [](auto item) -> Index { return sizeof item; });
}

// Finds a symbol of a framework's libraries, or throws.
using AddressOf = std::function<void*(const char*)>;

using Shape = std::vector<std::int64_t>;

inline Index product(std::span<const std::int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Index{1}, std::multiplies{});
}

// Strides count elements. The memory is the framework's, unless there is an `owner`.
struct Array {
  void* data = nullptr;
  Dtype dtype = Dtype::kOther;
  Shape shape, strides;
  std::shared_ptr<void> owner;

  // With `by_columns` each matrix is in Fortran order. The stack never is.
  static Array dense(void* data, Dtype dtype, const Shape& shape, bool by_columns) {
    Shape strides(shape.size(), 1);
    for (Index axis = std::ssize(shape) - 1; axis > 0; --axis) {
      strides[axis - 1] = strides[axis] * std::max<Index>(shape[axis], 1);
    }
    if (by_columns && shape.size() > 1) strides.end()[-2] = 1, strides.back() = shape.end()[-2];
    return {data, dtype, shape, std::move(strides), {}};
  }

  // Takes an array without memory.
  static Array allocated(Array array) {
    array.data = Recycler::shared().take(array.bytes());
    array.owner = {array.data, [](void* data) { Recycler::shared().give_back(data); }};
    return array;
  }

  Index rank() const { return std::ssize(shape); }

  // From its first element to the end of its last. No stride is negative.
  Index bytes() const {
    Index last = 0;
    for (Index axis = 0; axis < rank(); ++axis) last += (shape[axis] - 1) * strides[axis];
    return product(shape) ? (last + 1) * item_size(dtype) : 0;
  }

  bool has_form_of(const Array& other) const {
    if (dtype != other.dtype || shape != other.shape) return false;
    for (Index axis = 0; axis < rank(); ++axis) {
      if (shape[axis] > 1 && strides[axis] != other.strides[axis]) return false;
    }
    return true;
  }

  Array transposed() const {
    Array turned = *this;
    std::swap(turned.shape.end()[-2], turned.shape.back());
    std::swap(turned.strides.end()[-2], turned.strides.back());
    return turned;
  }
};

// Whether it is dense and in C order, or would be with its last two axes exchanged.
inline bool is_dense(std::span<const std::int64_t> shape, const std::int64_t* strides,
                     bool by_columns) {
  const Index rank = std::ssize(shape);
  for (Index inner = 1, expected = 1; inner <= rank; ++inner) {
    const Index axis = rank - (by_columns && rank > 1 && inner <= 2 ? 3 - inner : inner);
    if (shape[axis] != 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

// They have the same dtype and shape.
inline void copy(const Array& from, const Array& to) {
  require(from.dtype == to.dtype && from.shape == to.shape, "the arrays differ in form");
  with_type(from.dtype, [&]<class T>(T) {
    std::array<Operand, 2> ends{Operand{from.data, sizeof(T), 1, 1, 1, 1, 0},
                                Operand{to.data, sizeof(T), 1, 1, 1, 1, 0}};
    StackLoop loop(ends, from.shape.size());
    for (Index axis = 0; axis < from.rank(); ++axis) {
      loop.add(from.shape[axis], [&](std::size_t i) { return (i ? to : from).strides[axis]; });
    }
    loop.run([&](Index count) {
      const T* source = static_cast<const T*>(ends[0].data);
      T* target = static_cast<T*>(ends[1].data);
      for (Index i = 0; i < count; ++i) {
        target[i * ends[1].stack_stride] = source[i * ends[0].stack_stride];
      }
    });
  });
}

// One member of a stack to which the array broadcasts. `core` axes are not the stack's.
inline Array member(const Array& array, Index core, const Shape& stack, Index number) {
  Index offset = 0;
  for (Index inner = 1; inner <= array.rank() - core; number /= stack.end()[-inner++]) {
    const Index axis = array.rank() - core - inner;
    offset += number % stack.end()[-inner] % array.shape[axis] * array.strides[axis];
  }
  return {static_cast<char*>(array.data) + offset * item_size(array.dtype),
          array.dtype,
          {array.shape.end() - core, array.shape.end()},
          {array.strides.end() - core, array.strides.end()},
          {}};
}

}  // namespace linwise::frameworks
