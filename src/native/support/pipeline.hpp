// The order of work in a factorisation by strips. A thread takes the next strip, gives it the
// update from each strip before it while it stays in that thread's cache, and factors it. So each
// follows a little behind the one before, and the strips are the same on any number of threads
// (Kurzak et al., Scheduling dense linear algebra operations on multicore processors, 2010).
#pragma once

#include "support/parallel.hpp"
#include "system.hpp"

namespace linwise {

// Narrow strips keep more threads busy, and wide ones make faster products.
template <class T>
Index strip_width(Index n, Index grain) {
  return std::clamp<Index>(round_up(n * kParts<T> / 32, grain), 32 / kParts<T>, 128);
}

// Calls load(strip), update(source, strip), factor(strip), and then store(strip), for which no
// other strip waits. Stops, and returns false, if `factor` does.
template <class Load, class Update, class Factor, class Store>
bool run_pipeline(Index strips, int threads, Load load, Update update, Factor factor, Store store) {
  constexpr Index kFailed = std::numeric_limits<Index>::max();
  struct alignas(64) {
    std::atomic<Index> factored = 0;
  } shared;
  const auto has_reached = [&](Index count) {
    wait_until([&] { return shared.factored.load(std::memory_order_acquire) >= count; });
    return shared.factored != kFailed;
  };
  const auto complete = [&](Index strip) {
    if (!has_reached(0)) return false;
    load(strip);
    for (Index source = 0; source < strip; ++source) {
      if (!has_reached(source + 1)) return false;
      update(source, strip);
    }
    return factor(strip);
  };
  parallel_for(strips, threads, [&](Index strip) {
    try {
      // A later strip may have run out of memory meanwhile.
      if (complete(strip) && shared.factored.compare_exchange_strong(strip, strip + 1))
        return store(strip);
    } catch (const std::bad_alloc&) {
      shared.factored = kFailed;  // Nobody must wait for it.
      throw;
    }
    shared.factored = kFailed;
  });
  return shared.factored != kFailed;
}

}  // namespace linwise
