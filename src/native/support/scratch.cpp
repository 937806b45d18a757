#include "support/scratch.hpp"

#include <cstdlib>
#include <new>

#include "system.hpp"

namespace linwise {
namespace {

constexpr Index kCacheLine = 64;
constexpr Index kHugePage = 2 << 20;
#ifdef LINWISE_SANITIZE
constexpr Index kArenaBytes = 0;  // The sanitizer can only guard separate allocations.
#else
constexpr Index kArenaBytes = 4 * kHugePage;
#endif

std::byte* allocate(Index bytes) {
  const Index alignment = bytes >= kHugePage ? kHugePage : kCacheLine;
  bytes = round_up(std::max<Index>(bytes, 1), alignment);
  void* memory = std::aligned_alloc(alignment, bytes);
  if (!memory) throw std::bad_alloc();
  if (alignment == kHugePage) prefer_huge_pages(memory, bytes);
  return static_cast<std::byte*>(memory);
}

struct Arena {
  std::byte* start = allocate(kArenaBytes);
  std::byte* top = start;
  ~Arena() { std::free(start); }
};

}  // namespace

ScratchBytes::ScratchBytes(std::size_t bytes) {
  thread_local Arena arena;
  const Index rounded = round_up(static_cast<Index>(bytes), kCacheLine);
  if (rounded <= kArenaBytes - (arena.top - arena.start)) {
    arena_top_ = &arena.top;
    start_ = arena.top;
    arena.top += rounded;
  } else {
    arena_top_ = nullptr;
    start_ = allocate(rounded);
  }
}

ScratchBytes::~ScratchBytes() {
  if (arena_top_) {
    *arena_top_ = start_;
  } else {
    std::free(start_);
  }
}

}  // namespace linwise
