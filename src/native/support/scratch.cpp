#include "support/scratch.hpp"

#include <cstdlib>
#include <new>

#include "system.hpp"

namespace linwise {
namespace {

constexpr Index kCacheLine = 64;
constexpr Index kHugePage = 2 << 20;
// Touching a huge page makes all of it resident, so small work has an arena of ordinary pages.
#ifdef LINWISE_SANITIZE
constexpr Index kArenaBytes[] = {0, 0};  // The sanitizer can only guard separate allocations.
#else
constexpr Index kArenaBytes[] = {256 << 10, 4 * kHugePage};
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
  Index size;
  std::byte *start = nullptr, *top = nullptr;
  ~Arena() { std::free(start); }
};

}  // namespace

ScratchBytes::ScratchBytes(std::size_t bytes) {
  thread_local Arena arenas[] = {{kArenaBytes[0]}, {kArenaBytes[1]}};
  const Index rounded = round_up(static_cast<Index>(bytes), kCacheLine);
  for (Arena& arena : arenas) {
    if (rounded > arena.size - (arena.top - arena.start)) continue;
    if (!arena.start) arena.top = arena.start = allocate(arena.size);
    arena_top_ = &arena.top;
    start_ = arena.top;
    arena.top += rounded;
    return;
  }
  arena_top_ = nullptr;
  start_ = allocate(rounded);
}

ScratchBytes::~ScratchBytes() {
  if (arena_top_) {
    *arena_top_ = start_;
  } else {
    std::free(start_);
  }
}

}  // namespace linwise
