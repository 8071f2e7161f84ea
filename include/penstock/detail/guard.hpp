// Locks for sections of a few instructions. Their waiters sleep and take turns like any other.
#pragma once

#include <optional>

#include "../wait.hpp"
#include "system.hpp"
#include "waiter.hpp"

namespace penstock::detail {

// For any number of threads: one exchange to lock, one store to unlock.
class Guard {
 public:
  /// Each look at the lock takes its holder's cache line away. `retry_gap` is the time between.
  Guard(Crowd& crowd, Fence fence, Nanos retry_gap = 0) noexcept : free_(crowd, fence, retry_gap) {}

  [[gnu::always_inline]] void lock() noexcept {
    if (free_.is_claimed() || held_.exchange(true, acquire)) [[unlikely]]
      lock_slowly();
  }

  bool try_lock() noexcept { return !is_held() && !free_.is_claimed() && grab(); }

  [[gnu::always_inline]] void unlock() noexcept {
    held_.store(false, release);
    free_.notify(1);
  }

 private:
  bool is_held() const noexcept { return held_.load(relaxed); }
  bool grab() noexcept { return !held_.exchange(true, acquire); }

  [[gnu::noinline]] void lock_slowly() noexcept {
    const Wait unlimited;
    Waiter waiter(free_, unlimited);
    const auto is_free = [&] { return !is_held() && !waiter.outranked(); };
    bool looked = false;
    const auto attempt = [&]() -> std::optional<Status> {
      return std::exchange(looked, true) && grab() ? Status::ok : Status::full;
    };
    (void)waiter.compete(true, attempt, is_free);
  }

  Atomic<bool> held_{false};
  Condition free_;
};

// Waits for a thread that came in by marking a flag to leave.
inline void await_false(Condition& left, const Atomic<bool>& inside) noexcept {
  // Pairs with the release that clears the flag: what that thread changed is visible.
  const auto has_left = [&] { return !inside.load(acquire); };
  const Wait unlimited;
  if (!has_left()) (void)Waiter(left, unlimited).until(has_left);
}

// For one thread at a time, its owner, who pays no atomic read-modify-write. Any other thread may
// lock it as a guest, for the price of a heavy fence.
class OwnedGuard {
 public:
  OwnedGuard(Crowd& crowd, Fence fence) noexcept
      : asymmetric_(fence == Fence::asymmetric && has_heavy_fence()),
        detour_(!asymmetric_),
        left_(crowd, fence),
        door_(crowd, Fence::plain) {}

  [[gnu::always_inline]] void lock() noexcept {
    inside_.store(true, relaxed);
    // Pairs with the heavy fence in lock_as_guest(): rules out the owner missing `detour_` while
    // the guest misses `inside_`.
    light_fence();
    // Pairs with the release in unlock_as_guest(): what the last guest changed is visible.
    if (detour_.load(acquire)) [[unlikely]]
      lock_by_the_door();
  }

  [[gnu::always_inline]] void unlock() noexcept {
    inside_.store(false, release);
    left_.notify(1);
  }

  void lock_as_guest() noexcept {
    door_.lock();
    if (asymmetric_) {
      detour_.store(true, relaxed);
      heavy_fence();
    }
    await_false(left_, inside_);
  }

  void step_down() noexcept {}

  void unlock_as_guest() noexcept {
    if (asymmetric_) detour_.store(false, release);
    door_.unlock();
  }

 private:
  [[gnu::noinline]] void lock_by_the_door() noexcept {
    unlock();
    door_.lock();
    inside_.store(true, relaxed);
    door_.unlock();
  }

  const bool asymmetric_;
  Atomic<bool> inside_{false};
  Atomic<bool> detour_;  // a guest is in, or there is no heavy fence
  Condition left_;
  Guard door_;
};

template <class AnyGuard>
class GuestLock {
 public:
  explicit GuestLock(AnyGuard& guard) noexcept : guard_(guard) { guard_.lock_as_guest(); }
  GuestLock(const GuestLock&) = delete;
  GuestLock& operator=(const GuestLock&) = delete;
  ~GuestLock() { guard_.unlock_as_guest(); }

 private:
  AnyGuard& guard_;
};

/// Waits for the guard's holder to leave. Every later holder sees what this thread did before.
template <class AnyGuard>
void quiesce(AnyGuard& guard) noexcept {
  const GuestLock lock(guard);
}

}  // namespace penstock::detail
