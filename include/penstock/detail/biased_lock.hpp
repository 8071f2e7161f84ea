// BiasedLock: a lock for any number of threads that costs one of them no read-modify-write.
//
// A thread that takes the fallback lock many times in a row becomes the bias owner. From then on it
// only sets a flag of its own. Any other thread takes the fallback lock, pays a heavy fence to
// revoke the bias, and waits for that flag to clear.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "lock.hpp"
#include "system.hpp"
#include "waiter.hpp"

namespace penstock::detail {

struct Contention {
  std::uint64_t hand_offs = 0;   ///< the lock passed from one thread to another
  std::uint64_t collisions = 0;  ///< a thread found it held, so both had a core
};

class BiasedLock {
 public:
  explicit BiasedLock(YieldStats& yields) noexcept
      : may_bias_(has_heavy_fence()),
        fallback_(yields, Fence::asymmetric, poll_gap),
        owner_left_(yields, Fence::asymmetric) {}
  BiasedLock(const BiasedLock&) = delete;
  BiasedLock& operator=(const BiasedLock&) = delete;
  ~BiasedLock() { std::ranges::destroy(flags_in_use()); }

  [[gnu::always_inline]] bool try_lock_as_owner() noexcept {
    // Pairs with the release in grant_bias(): the flag is constructed.
    OwnerFlag* const flag = owner_.load(acquire);
    if (flag->thread != this_thread()) [[unlikely]]
      return false;
    flag->is_inside.store(true, relaxed);
    // Pairs with the heavy fence in revoke_bias(): rules out the owner missing the revocation
    // while the revoking thread misses `is_inside`.
    light_fence();
    if (owner_.load(relaxed) == flag) [[likely]]
      return true;
    clear_flag(*flag);
    return false;
  }

  /// For after a failed try_lock_as_owner(). It also fails if there is a bias to revoke.
  [[gnu::always_inline]] bool try_lock() noexcept {
    if (!fallback_.try_lock()) return false;
    if (last_owner_ != nullptr) {
      fallback_.unlock();
      return false;
    }
    count_acquisition();
    return true;
  }

  /// For after a failed try_lock_as_owner().
  Status lock(LockWait lock_wait) noexcept {
    const bool collides = fallback_.is_held();
    const Status status = lock_as_guest(lock_wait);
    if (status != Status::ok) return status;
    if (collides) ++contention_.collisions;
    count_acquisition();
    return status;
  }

  [[gnu::always_inline]] void unlock() noexcept {
    if (last_owner_ != nullptr) [[likely]]
      return clear_flag(*last_owner_);
    fallback_.unlock();
  }

  /// The holder is about to wait. Whoever comes next is spared the heavy fence.
  void give_up_bias() noexcept {
    // Pairs with the acquire in revoke_bias(): who sees this sees that the flag was set.
    if (last_owner_ != nullptr) owner_.store(&nobody_, release);
  }

  Status lock_as_guest(LockWait lock_wait) noexcept {
    Status status =
        !fallback_.is_held() && fallback_.try_lock() ? Status::ok : fallback_.lock(lock_wait);
    if (status != Status::ok || last_owner_ == nullptr) return status;
    status = revoke_bias(lock_wait);
    if (status != Status::ok) fallback_.unlock();
    return status;
  }

  void unlock_as_guest() noexcept { fallback_.unlock(); }

  void interrupt() noexcept {
    fallback_.interrupt();
    owner_left_.notify(1);
  }

  /// For the holder.
  const Contention& contention() const noexcept { return contention_; }

 private:
  // A thread keeps its flag for good: one that has lost the bias may yet set it, not knowing.
  struct OwnerFlag {
    const std::uintptr_t thread;
    Atomic<bool> is_inside{false};
  };

  static constexpr std::size_t most_owners = real_or_model(256, 2);
  static constexpr Nanos poll_gap = 1'000;  // lets the holder finish a run of calls
  static constexpr Nanos locks_in_a_row = real_or_model<Nanos>(8, 1);
  static constexpr Nanos locks_for_each_nano = real_or_model<Nanos>(2, 0);
  static constexpr Nanos most_locks_until_bias = 100'000;

  [[gnu::always_inline]] void clear_flag(OwnerFlag& flag) noexcept {
    flag.is_inside.store(false, release);
    owner_left_.notify(1);
  }

  [[gnu::always_inline]] void count_acquisition() noexcept {
    if (last_thread_ != this_thread()) {
      last_thread_ = this_thread();
      ++contention_.hand_offs;
      locks_until_bias_ = std::max(locks_until_bias_, locks_in_a_row);
    } else if (may_bias_ && --locks_until_bias_ <= 0) {
      grant_bias();
    }
  }

  Status revoke_bias(LockWait lock_wait) noexcept {
    if (owner_.load(acquire) == last_owner_) {
      const Nanos start = now();
      owner_.store(&nobody_, relaxed);
      heavy_fence();
      // After a revocation that took t ns, require 2t acquisitions before biasing again, to
      // amortise the fence.
      locks_until_bias_ = std::min((now() - start) * locks_for_each_nano, most_locks_until_bias);
    }
    // Pairs with the release in clear_flag(): what the owner changed is visible.
    const auto has_left = [this] { return !last_owner_->is_inside.load(acquire); };
    const Status status = await_leaving(owner_left_, has_left, lock_wait);
    if (status == Status::ok) last_owner_ = nullptr;
    return status;
  }

  // The holder goes on holding the lock, by its flag.
  [[gnu::noinline]] void grant_bias() noexcept {
    OwnerFlag* const flag = flag_of(this_thread());
    if (flag == nullptr) {
      locks_until_bias_ = most_locks_until_bias;
      return;
    }
    flag->is_inside.store(true, relaxed);
    last_owner_ = flag;
    owner_.store(flag, release);
    fallback_.unlock();
  }

  // Null if there is none left.
  OwnerFlag* flag_of(std::uintptr_t thread) noexcept {
    for (OwnerFlag& flag : flags_in_use()) {
      if (flag.thread == thread) return &flag;
    }
    if (flag_count_ == most_owners) return nullptr;
    ++flag_count_;
    return std::construct_at(&flags_in_use().back(), thread);
  }

  std::span<OwnerFlag> flags_in_use() noexcept {
    return {static_cast<OwnerFlag*>(static_cast<void*>(flags_.data())), flag_count_};
  }

  // `owner_` is `last_owner_` or `&nobody_`. The holder has `last_owner_`'s flag set or, if that is
  // null, has `fallback_`.
  Atomic<OwnerFlag*> owner_{&nobody_};
  OwnerFlag* last_owner_ = nullptr;
  OwnerFlag nobody_{0};

  // Written under `fallback_`.
  std::uintptr_t last_thread_ = 0;
  Contention contention_;
  Nanos locks_until_bias_ = real_or_model<Nanos>(1024, 0);
  std::size_t flag_count_ = 0;
  const bool may_bias_;

  Lock fallback_;
  Condition owner_left_;  // its one waiter holds `fallback_`
  alignas(OwnerFlag) std::array<std::byte, most_owners * sizeof(OwnerFlag)> flags_;
};

}  // namespace penstock::detail
