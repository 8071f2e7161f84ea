// Blocking, written once for every primitive: watch, sleep, time out, stop, and take turns.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <stop_token>

#include "../status.hpp"
#include "../wait.hpp"
#include "function_ref.hpp"
#include "patience.hpp"
#include "sleepers.hpp"
#include "system.hpp"

namespace penstock::detail {

// Something that threads wait for. Whoever makes it true notifies it.
class Condition : public Sleepers {
 public:
  Condition(Crowd& crowd, Fence fence, Nanos gap = 0) noexcept
      : Sleepers(fence), patience_(crowd, gap) {}

  /// Whether a waiter that kept losing races has claimed the next turn.
  bool is_claimed() const noexcept { return claimed_.load(relaxed); }

  void found(std::size_t run, std::size_t capacity) noexcept { patience_.found(run, capacity); }

  std::chrono::nanoseconds blocked() const noexcept {
    return std::chrono::nanoseconds(blocked_.load(relaxed));
  }
  void reset_blocked() noexcept { blocked_.store(0, relaxed); }

 private:
  friend class Waiter;

  Atomic<bool> claimed_{false};
  // Waiters write these, so they are off the line that notifiers read.
  alignas(cache_line / 2) Patience patience_;
  Hint<Nanos> blocked_{0};
};

// One call's wait for one condition. It reads no clock until it first has to wait.
//
// `ready` must be safe to call at any time and from under no lock. A notification must follow
// every change that can make it true.
class Waiter {
 public:
  /// `key` lets a notifier pick this waiter out. `wait` must outlive it.
  Waiter(Condition& condition, const Wait& wait, std::uint64_t key = 0) noexcept
      : condition_(condition), wait_(wait), key_(key) {}

  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;

  ~Waiter() {
    if (time_ != start_) condition_.blocked_.fetch_add(time_ - start_, relaxed);
    if (has_claim_) {
      condition_.claimed_.store(false, relaxed);
      const auto stands_aside = [](std::uint64_t key) { return key == Sleepers::bystander; };
      if (condition_.any()) condition_.wake(Sleepers::all, stands_aside);
    }
  }

  /// Ok once `ready` was true, or timeout, or cancelled by the call's token.
  Status until(FunctionRef<bool()> ready) { return until(ready, ready); }

  /// The same, where `glance` is a cheaper test that may wrongly say no.
  [[gnu::noinline]] Status until(FunctionRef<bool()> glance, FunctionRef<bool()> ready) {
    for (bool first = begin();; first = false) {
      if (const Status status = expiry(); status != Status::ok) return status;
      if (!first && time_ - start_ > starving) {
        if (competing_ && !has_claim_) has_claim_ = !condition_.claimed_.exchange(true, relaxed);
      } else if (condition_.patience_.watch(glance, time_, deadline_)) {
        return Status::ok;
      }
      const Nanos bedtime = time_;
      if (sleep(ready, deadline_)) {
        condition_.patience_.slept(bedtime, time_);
        return Status::ok;
      }
    }
  }

  /// For what only a device can make true. Naps lengthen with the wait; a notification ends one.
  Status poll(FunctionRef<bool()> ready) {
    begin();
    if (expiry() == Status::ok && condition_.patience_.watch(ready, time_, deadline_)) {
      return Status::ok;
    }
    for (;;) {
      if (const Status status = expiry(); status != Status::ok) return status;
      const Nanos nap = std::clamp<Nanos>((time_ - start_) / 8, 10'000, 2'000'000);
      if (sleep(ready, std::min(time_ + nap, deadline_))) return Status::ok;
    }
  }

  /// Competes with other threads for one of something, such that every waiter gets on.
  ///
  /// `attempt` runs under the lock that decides the race. It answers full or empty if there is
  /// nothing to be had, and nullopt if there is but outranked() is true. Standing aside is brief,
  /// because the claimant has been woken, so a call that may not block does it too.
  template <class Attempt>
  Status compete(bool may_block, Attempt attempt, FunctionRef<bool()> ready) {
    competing_ = true;
    for (;;) {
      const std::optional<Status> status = attempt();
      if (!status) {
        const Wait unlimited;
        (void)Waiter(condition_, unlimited, Sleepers::bystander).until([&] {
          return !outranked() || !ready();
        });
      } else if (!may_block || (*status != Status::full && *status != Status::empty)) {
        return *status;
      } else if (const Status waited = until(ready); waited != Status::ok) {
        return waited;
      }
    }
  }

  bool outranked() const noexcept { return !has_claim_ && condition_.is_claimed(); }

 private:
  static constexpr Nanos starving = 1'000'000;

  // True the first time.
  bool begin() noexcept {
    time_ = now();
    if (begun_) return false;
    begun_ = true;
    start_ = time_;
    const Wait::Clock::time_point start{std::chrono::nanoseconds(start_)};
    deadline_ = std::chrono::nanoseconds(wait_.deadline(start).time_since_epoch()).count();
    return true;
  }

  Status expiry() const noexcept {
    if (stop_requested(wait_.token())) return Status::cancelled;
    return time_ >= deadline_ ? Status::timeout : Status::ok;
  }

  // Sleeps at most once, and says whether `ready` was true. It looks again however the sleep ended,
  // so a waiter that gives up never takes with it the one wake-up sent for an item.
  bool sleep(FunctionRef<bool()> ready, Nanos wake_at) {
    auto wake_up = [this] { condition_.wake(Sleepers::all); };
    const OnStop<decltype(wake_up)> on_stop(wait_.token(), wake_up);
    Sleepers::Node node(has_claim_ ? 0 : start_, key_);
    condition_.enlist(node);
    bool is_ready = false;
    bool woken = false;
    {
      struct Leave {
        ~Leave() {
          if (!woken) sleepers.delist(node);
        }
        Sleepers& sleepers;
        Sleepers::Node& node;
        const bool& woken;
      } const leave{condition_, node, woken};

      is_ready = ready();
      // The callback takes the list's mutex, so either it finds the node or this sees the stop.
      if (!is_ready && !stop_requested(wait_.token())) woken = node.parker.park(wake_at);
    }
    time_ = now();
    return is_ready || ready();
  }

  Condition& condition_;
  const Wait& wait_;
  const std::uint64_t key_;
  Nanos start_ = 0;
  Nanos time_ = 0;  // the latest reading
  Nanos deadline_ = never;
  bool begun_ = false;
  bool competing_ = false;
  bool has_claim_ = false;
};

}  // namespace penstock::detail
