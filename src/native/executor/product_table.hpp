// Who serves each kind of product that `@` has met. Any thread may look, with or without the GIL.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <memory>

#include "executor/meter.hpp"
#include "export.hpp"
#include "system.hpp"

namespace linwise {

// Whether it is coarse, the type, thread count and layouts; then the stack's length and the three
// sizes.
using ProductKey = std::array<std::uint64_t, 5>;

struct ProductPlan {
  // With `kBySize` the key is a coarse one, and the fine one must be looked up.
  enum Server { kNumpy, kKernel, kPython, kBySize } server;
  const Exported* kernel;
  std::shared_ptr<const void> options;
  Tuning tuning;
};

class ProductTable {
 public:
  // Calls visit(plan, meter) if the key is known. Both are the visitor's alone until it returns.
  template <class Visit>
  void find(const ProductKey& key, Visit visit) {
    const std::uint64_t hash = hash_of(key);
    for (std::size_t way = 0; way < kWays; ++way) {
      Slot& slot = slot_at(hash, way);
      if (slot.hash != hash) continue;
      const Hold hold(slot);
      if (slot.key != key) continue;
      return visit(slot.plan, *Meter::in(slot.meter));
    }
  }

  // The rest needs the module's critical section.
  void insert(const ProductKey& key, ProductPlan plan, PyObject* meter) {
    const std::uint64_t hash = hash_of(key);
    // Its own slot, or else the first empty one, or else each in turn.
    Slot* chosen = &slot_at(hash, insertions_++ % kWays);
    for (std::size_t way = kWays; way-- > 0;) {
      Slot& slot = slot_at(hash, way);
      if (!slot.meter || slot.hash == hash) chosen = &slot;
    }
    replace(*chosen, hash, key, std::move(plan), Py_NewRef(meter));
  }

  void clear() {
    for (Slot& slot : slots_) {
      if (slot.meter) replace(slot, 0, {}, {}, nullptr);
    }
  }

  // A forked child lacks the threads that held them.
  void break_locks() {
    for (Slot& slot : slots_) {
      if (slot.is_held) slot.is_held = false;
    }
  }

 private:
  static constexpr std::size_t kSlots = 1024, kWays = 4;

  struct Slot {
    Relaxed<std::uint64_t> hash;
    std::atomic<bool> is_held;
    ProductKey key;
    PyObject* meter;
    ProductPlan plan;
  };

  struct Hold {
    Slot& slot;
    explicit Hold(Slot& wanted) : slot(wanted) {
      wait_until([&] { return !slot.is_held.exchange(true, std::memory_order_acquire); });
    }
    ~Hold() { slot.is_held.store(false, std::memory_order_release); }
  };

  static std::uint64_t hash_of(const ProductKey& key) {
    std::uint64_t mixed = 0;
    for (const std::uint64_t word : key) mixed = std::rotl(mixed, 11) ^ word;
    return mixed * 0x9e3779b97f4a7c15;
  }

  Slot& slot_at(std::uint64_t hash, std::size_t way) {
    return slots_[((hash >> (64 - std::countr_zero(kSlots))) + way) % kSlots];
  }

  static void replace(Slot& slot, std::uint64_t hash, const ProductKey& key, ProductPlan plan,
                      PyObject* meter) {
    const Ref dropped(slot.meter);
    const Hold hold(slot);
    slot.hash = hash, slot.key = key, slot.meter = meter, slot.plan = std::move(plan);
  }

  std::array<Slot, kSlots> slots_{};
  std::size_t insertions_ = 0;
};

}  // namespace linwise
