// Locks for short sections. Their waiters spin, sleep, time out and take turns like any other.
#pragma once

#include <chrono>
#include <utility>

#include "../status.hpp"
#include "../wait.hpp"
#include "function_ref.hpp"
#include "system.hpp"
#include "waiter.hpp"

namespace penstock::detail {

/// A wait for a lock was aborted, and its caller must try again. It borrows a Status that a lock
/// has no other use for, says nothing about the primitive, and never reaches a user.
inline constexpr Status start_again = Status::closed;

// What may end a wait for a lock's holder. That wait then returns timeout or cancelled by `wait`,
// or start_again once `should_abort` was true. A sleeping waiter sees that as the lock is next
// released, or at its interrupt().
struct LockWait {
  const Wait& wait;
  FunctionRef<bool()> should_abort;
};

/// Calls `wait_for(wait)` with the caller's limit. If that ends the wait, it allows the holder a
/// time slice or two more, so that a call that need not block does not fail behind an ordinary one.
template <class WaitFor>
Status with_grace(const Wait& wait, WaitFor wait_for) {
  constexpr std::chrono::milliseconds grace(10);
  if (blocker_of(wait) != nullptr) return wait_for(Wait());  // as a try_ call does
  if (!wait.is_timed() && !wait.token().stop_possible()) return wait_for(wait);
  const Wait end_of_grace = Wait(grace).started();
  const Status first = wait_for(wait);
  if (first != Status::timeout && first != Status::cancelled) return first;
  const Status second = wait_for(end_of_grace);
  return second == Status::timeout ? first : second;
}

/// Waits until other threads have left a section. They notify `left` as they do.
inline Status await_leaving(Condition& left, FunctionRef<bool()> have_left, LockWait lock_wait) {
  if (have_left()) return Status::ok;
  return with_grace(lock_wait.wait, [&](const Wait& wait) {
    bool are_gone = false;
    const Status status = Waiter(left, wait).until([&] {
      are_gone = have_left();
      return are_gone || lock_wait.should_abort();
    });
    return status != Status::ok || are_gone ? status : start_again;
  });
}

template <class Call>
void without_timeout(Call call) {
  (void)call(LockWait{Wait(), [] { return false; }});
}

// For any number of threads: one exchange to lock, one store to unlock.
class Lock {
 public:
  /// Each poll of the lock takes its holder's cache line away. `poll_gap` is the time between two.
  Lock(YieldStats& yields, Fence fence, Nanos poll_gap = 0) noexcept
      : released_(yields, fence, poll_gap) {}

  [[gnu::always_inline]] bool try_lock() noexcept {
    return !released_.has_starving_waiter() && take();
  }

  [[gnu::always_inline]] void lock() noexcept {
    if (!try_lock()) [[unlikely]]
      lock_slowly();
  }

  /// For after a failed try_lock().
  [[gnu::noinline]] Status lock(LockWait lock_wait) noexcept {
    const Status status = with_grace(
        lock_wait.wait, [&](const Wait& wait) { return compete({wait, lock_wait.should_abort}); });
    if (status != Status::ok) released_.notify(1);  // this thread may have had the one wake-up
    return status;
  }

  [[gnu::always_inline]] void unlock() noexcept {
    is_held_.store(false, release);
    released_.notify(1);
  }

  bool is_held() const noexcept { return is_held_.load(relaxed); }
  void interrupt() noexcept { released_.notify(WaitList::all); }

 private:
  bool take() noexcept { return !is_held_.exchange(true, acquire); }

  [[gnu::noinline]] void lock_slowly() noexcept {
    without_timeout([this](LockWait lock_wait) { return lock(lock_wait); });
  }

  Status compete(LockWait lock_wait) noexcept {
    Waiter waiter(released_, lock_wait.wait);
    bool has_just_failed = true;
    const auto attempt = [&] {
      if (lock_wait.should_abort()) return start_again;
      if (std::exchange(has_just_failed, false)) return Status::full;
      return !is_held() && !waiter.must_give_way() && take() ? Status::ok : Status::full;
    };
    return waiter.compete(Blocking::yes, attempt,
                          [&] { return lock_wait.should_abort() || !is_held(); });
  }

  Atomic<bool> is_held_{false};
  Condition released_;
};

// An asymmetric lock. One thread at a time, its owner, pays no atomic read-modify-write. Any other
// thread may lock it as a guest, for the price of a heavy fence.
class OwnerLock {
 public:
  explicit OwnerLock(YieldStats& yields) noexcept
      : is_asymmetric_(has_heavy_fence()),
        uses_fallback_(!is_asymmetric_),
        owner_left_(yields, Fence::asymmetric),
        fallback_(yields, Fence::plain) {}

  [[gnu::always_inline]] bool try_lock_as_owner() noexcept {
    owner_is_inside_.store(true, relaxed);
    // Pairs with the heavy fence in lock_as_guest(): rules out the owner missing `uses_fallback_`
    // while the guest misses `owner_is_inside_`.
    light_fence();
    // Pairs with the release in unlock_as_guest(): what the last guest changed is visible.
    if (!uses_fallback_.load(acquire)) [[likely]]
      return true;
    unlock();
    return false;
  }

  [[gnu::always_inline]] void lock() noexcept {
    if (!try_lock_as_owner()) [[unlikely]]
      without_timeout([this](LockWait lock_wait) { return lock(lock_wait); });
  }

  /// For the owner, after a failed try_lock_as_owner().
  [[gnu::noinline]] Status lock(LockWait lock_wait) noexcept {
    if (const Status status = lock_fallback(lock_wait); status != Status::ok) return status;
    owner_is_inside_.store(true, relaxed);
    fallback_.unlock();
    return Status::ok;
  }

  [[gnu::always_inline]] void unlock() noexcept {
    owner_is_inside_.store(false, release);
    owner_left_.notify(1);
  }

  Status lock_as_guest(LockWait lock_wait) noexcept {
    if (const Status status = lock_fallback(lock_wait); status != Status::ok) return status;
    if (is_asymmetric_) {
      uses_fallback_.store(true, relaxed);
      heavy_fence();
    }
    // Pairs with the release in unlock(): what the owner changed is visible.
    const auto has_left = [this] { return !owner_is_inside_.load(acquire); };
    const Status status = await_leaving(owner_left_, has_left, lock_wait);
    if (status != Status::ok) unlock_as_guest();
    return status;
  }

  void unlock_as_guest() noexcept {
    if (is_asymmetric_) uses_fallback_.store(false, release);
    fallback_.unlock();
  }

  void interrupt() noexcept {
    fallback_.interrupt();
    owner_left_.notify(1);
  }

 private:
  Status lock_fallback(LockWait lock_wait) noexcept {
    return fallback_.try_lock() ? Status::ok : fallback_.lock(lock_wait);
  }

  const bool is_asymmetric_;
  Atomic<bool> owner_is_inside_{false};
  Atomic<bool> uses_fallback_;  // a guest holds the lock, or there is no heavy fence
  Condition owner_left_;        // its one waiter holds `fallback_`
  Lock fallback_;
};

// Holds an OwnerLock or a BiasedLock as a guest, if status() is ok.
template <class AnyLock>
class GuestGuard {
 public:
  explicit GuestGuard(AnyLock& lock) noexcept : lock_(lock) {
    without_timeout([&](LockWait lock_wait) { return lock.lock_as_guest(lock_wait); });
  }
  GuestGuard(AnyLock& lock, LockWait lock_wait) noexcept
      : lock_(lock), status_(lock.lock_as_guest(lock_wait)) {}
  GuestGuard(const GuestGuard&) = delete;
  GuestGuard& operator=(const GuestGuard&) = delete;
  ~GuestGuard() {
    if (status_ == Status::ok) lock_.unlock_as_guest();
  }

  Status status() const noexcept { return status_; }

 private:
  AnyLock& lock_;
  Status status_ = Status::ok;
};

/// Waits for the lock's holder to leave. Every later holder sees what this thread did before.
template <class AnyLock>
void quiesce(AnyLock& lock) noexcept {
  const GuestGuard guard(lock);
}

}  // namespace penstock::detail
