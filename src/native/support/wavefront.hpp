// The order of work in a factorisation by strips of columns. Each strip takes an update from every
// strip before it, in order, and is then factored. The next strip to be factored goes first, so
// that step is hidden behind the others' updates (Kurzak and Dongarra, Implementing linear algebra
// routines on multi-core processors with pipelining and a look ahead, 2006).
#pragma once

#include <mutex>

#include "support/parallel.hpp"
#include "system.hpp"

namespace linwise {

class Wavefront {
 public:
  // No more factored strips than this have updates still to give.
  static constexpr Index kMostLive = 3;

  Wavefront(Index strips, int threads) : count_(strips), threads_(threads), strips_(strips) {
    std::fill_n(strips_.data(), strips, Strip{});
  }

  // Calls load(strip), update(source, strip) and factor(strip). Stops, and returns false, if
  // `factor` does.
  template <class Load, class Factor, class Update>
  bool run(Load load, Factor factor, Update update) {
    parallel_for(threads_, threads_, [&](Index thread) {
      for (Index strip; (strip = take(thread)) >= 0;) {
        const Index source = strips_[strip].steps;
        bool has_succeeded = true;
        try {
          if (source == kUnloaded) {
            load(strip);
          } else if (source < strip) {
            update(source, strip);
          } else {
            has_succeeded = factor(strip);
          }
        } catch (const std::bad_alloc&) {
          finish(strip, false);  // Nobody must wait for it.
          throw;
        }
        finish(strip, has_succeeded);
      }
    });
    return !has_failed_;
  }

 private:
  static constexpr Index kUnloaded = -1;

  struct Strip {
    Index steps = kUnloaded;  // The updates that it has had.
    bool is_taken = false;
  };

  // Negative once there is nothing left.
  Index take(Index thread) {
    for (;;) {
      Index seen;
      {
        const std::lock_guard lock(gate_);
        if (has_failed_ || factored_ == count_) return -1;
        if (const Index strip = choose(thread); strip >= 0) {
          strips_[strip].is_taken = true;
          return strip;
        }
        seen = finished_;
      }
      wait_until([&] { return finished_ != seen; });
    }
  }

  // A thread prefers its own strips, which are in its cache, and then the one that is furthest
  // behind.
  Index choose(Index thread) const {
    const auto rank = [&](Index s) {
      return std::tuple(s % threads_ != thread, s != factored_, strips_[s].steps);
    };
    Index best = -1, oldest = factored_;
    for (Index s = count_ - 1; s >= factored_; --s) {
      const auto [steps, is_taken] = strips_[s];
      oldest = std::min(oldest, steps);
      const bool is_ready =
          steps < factored_ || (steps == s && s < std::max<Index>(oldest, 0) + kMostLive);
      if (is_ready && !is_taken && (best < 0 || rank(s) <= rank(best))) best = s;
    }
    return best;
  }

  void finish(Index strip, bool has_succeeded) {
    const std::lock_guard lock(gate_);
    strips_[strip].is_taken = false;
    factored_ += strips_[strip].steps++ == strip;
    has_failed_ |= !has_succeeded;
    ++finished_;
  }

  // It is held far more briefly than a thread could sleep.
  struct Gate {
    std::atomic<bool> is_shut = false;
    void lock() {
      wait_until([&] { return !is_shut.exchange(true, std::memory_order_acquire); });
    }
    void unlock() { is_shut.store(false, std::memory_order_release); }
  };

  const Index count_;
  const int threads_;
  const Scratch<Strip> strips_;
  Gate gate_;
  Index factored_ = 0;
  bool has_failed_ = false;
  std::atomic<Index> finished_ = 0;
};

// Narrow strips keep more threads busy, and wide ones make faster products.
template <class T>
Index strip_width(Index n, Index grain) {
  const Index widest = kIsComplex<T> ? 128 : 192;
  return std::min(round_up(std::max(ceil_div(n, 10), widest / 4), grain), widest);
}

}  // namespace linwise
