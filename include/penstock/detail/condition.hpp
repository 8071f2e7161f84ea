// Condition: something that can be waited for. Whoever makes it true notifies it.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "spin_policy.hpp"
#include "system.hpp"
#include "wait_list.hpp"

namespace penstock::detail {

class Condition : public WaitList {
 public:
  Condition(YieldStats& yields, Fence fence, Nanos poll_gap = 0) noexcept
      : WaitList(fence), policy_(yields, poll_gap) {}

  /// The thread of a waiter that keeps losing races and has asked the others to give way, or 0.
  std::uintptr_t starving_thread() const noexcept { return starving_thread_.load(relaxed); }
  bool has_starving_waiter() const noexcept { return starving_thread() != 0; }

  bool replace_starving_thread(std::uintptr_t expected, std::uintptr_t next) noexcept {
    return starving_thread() == expected &&
           starving_thread_.compare_exchange_strong(expected, next, relaxed);
  }

  SpinPolicy& policy() noexcept { return policy_; }

  std::chrono::nanoseconds blocked() const noexcept {
    return std::chrono::nanoseconds(blocked_.load(relaxed));
  }
  void add_blocked(Nanos time) noexcept { blocked_.fetch_add(time, relaxed); }
  void reset_blocked() noexcept { blocked_.store(0, relaxed); }

 private:
  AdvisoryAtomic<std::uintptr_t> starving_thread_{0};
  // Waiters write these, so they are off the line that notifiers read.
  alignas(cache_line / 2) SpinPolicy policy_;
  AdvisoryAtomic<Nanos> blocked_{0};
};

/// What a call that cannot go on has to wait for. `key` lets a notifier pick its waiter out.
struct Blocker {
  bool operator==(const Blocker&) const = default;

  Condition* condition = nullptr;
  std::uint64_t key = 0;
};

/// A waiter that is still losing races after this long claims priority.
inline constexpr Nanos starvation_time = 1'000'000;

// One waiter's entry for one condition.
struct Subscription : WaitList::Node {
  Subscription() noexcept = default;
  Subscription(Blocker blocker) noexcept : Node{.key = blocker.key}, condition(blocker.condition) {}

  /// Asks other threads to give way to this one, unless they already do to a third.
  void claim_priority() noexcept {
    const std::uintptr_t me = this_thread();
    const bool has_it = condition->replace_starving_thread(0, me) ||
                        (priority != 0 && condition->replace_starving_thread(priority, me));
    priority = has_it ? me : 0;
  }

  void drop_priority() noexcept {
    if (priority != 0) condition->replace_starving_thread(priority, 0);
    priority = 0;
  }

  Condition* condition = nullptr;
  void* waiter = nullptr;       ///< for on_wake
  std::uintptr_t priority = 0;  ///< the thread that it has claimed priority as
  bool was_notified = false;    ///< a notifier has counted on it to take what there is
};

}  // namespace penstock::detail
