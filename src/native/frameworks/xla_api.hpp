// What we use of XLA's foreign function interface, so that building needs none of it.
#pragma once

#include <string_view>

#include "frameworks/array.hpp"

namespace linwise::frameworks::xla {

// These follow xla/ffi/api/c_api.h, version 0.3, as far as the last member that we use. Within a
// major version XLA only ever adds members at the end.
struct Extension {
  std::size_t size;
  int type;
  Extension* next;
};

struct Header {
  std::size_t size;
  Extension* extension;
};

struct Version {
  Header header;
  int major_number, minor_number;
};

struct Metadata {
  std::size_t size;
  Version version;
  std::uint32_t traits;
};

struct MetadataRequest {
  Extension extension;
  Metadata* metadata;
};

struct ErrorRequest {
  Header header;
  const char* message;
  int code;
};

struct ErrorDisposal {
  Header header;
  void* error;
};

struct Api {
  Header header;
  Version version;
  const void* internal;
  void* (*make_error)(ErrorRequest*);
  void* get_message;
  void (*destroy_error)(ErrorDisposal*);
};

struct Buffer {
  Header header;
  int dtype;
  void* data;
  std::int64_t rank;
  const std::int64_t* sizes;
};

struct Buffers {
  Header header;
  std::int64_t count;
  const int* kinds;
  const Buffer* const* items;
};

struct Text {
  const char* start;
  std::size_t length;
};

struct Number {
  int dtype;
  const void* value;
};

struct Attributes {
  Header header;
  std::int64_t count;
  const int* kinds;
  const Text* const* names;
  const void* const* values;
};

struct Frame {
  Header header;
  const Api* api;
  void* context;
  int stage;
  Buffers inputs, results;
  Attributes attributes;
  void* future;  // A handler that has not finished leaves one here.
};

constexpr DtypeCodes kCodes = {11, 12, 15, 18, 4, 5};
constexpr int kNumberAttribute = 3, kTextAttribute = 4;

inline Shape shape_of(const Buffer& buffer) { return {buffer.sizes, buffer.sizes + buffer.rank}; }

// The last attribute, in the order of their names.
inline std::string_view last_text(const Attributes& attributes) {
  const Index last = attributes.count - 1;
  require(last >= 0 && attributes.kinds[last] == kTextAttribute, "the call is damaged");
  const Text& text = *static_cast<const Text*>(attributes.values[last]);
  return {text.start, text.length};
}

// What every handler does around its work. Both return XLA's error, or null.
template <class Execute>
void* handling(Frame* frame, Execute execute) {
  constexpr int kMetadataRequest = 1, kInvalidArgument = 3, kResourceExhausted = 8;
  if (Extension* asked = frame->header.extension; asked && asked->type == kMetadataRequest) {
    Metadata& metadata = *reinterpret_cast<MetadataRequest*>(asked)->metadata;
    metadata.version = {{sizeof(Version), nullptr}, 0, 3};
    metadata.traits = 0;
    return nullptr;
  }
  const auto failure = [&](int code, const char* message) {
    ErrorRequest request{{sizeof request, nullptr}, message, code};
    return frame->api->make_error(&request);
  };
  try {
    return execute();
  } catch (const std::bad_alloc&) {
    return failure(kResourceExhausted, "linwise is out of memory");
  } catch (const std::invalid_argument& error) {
    return failure(kInvalidArgument, error.what());
  }
}

}  // namespace linwise::frameworks::xla
