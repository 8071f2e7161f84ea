// Blocking, written once for every primitive: spin, sleep, time out, stop, and let no one starve.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <span>
#include <stop_token>
#include <utility>

#include "../status.hpp"
#include "../wait.hpp"
#include "condition.hpp"
#include "function_ref.hpp"
#include "outcome.hpp"
#include "parker.hpp"
#include "spin_policy.hpp"
#include "system.hpp"
#include "wait_list.hpp"

namespace penstock::detail {

enum class Blocking { no, yes };

/// When a wait that starts at `start` runs out of time. For one that has started, any will do.
inline Nanos deadline_of(const Wait& wait, Nanos start = 0) noexcept {
  const Wait::Clock::time_point time{std::chrono::nanoseconds(start)};
  return std::chrono::nanoseconds(wait.deadline(time).time_since_epoch()).count();
}

// A thread asleep on any number of subscriptions.
class Sleeper {
 public:
  Sleeper(std::span<Subscription> subscriptions, Nanos since, WaitList::Place place) noexcept
      : subscriptions_(subscriptions) {
    for (Subscription& one : subscriptions_) {
      one.on_wake = &wake_sleeper;
      one.waiter = this;
      one.since = one.priority != 0 ? 0 : since;
      one.condition->add(one, place);
    }
  }
  Sleeper(const Sleeper&) = delete;
  Sleeper& operator=(const Sleeper&) = delete;

  // A notifier that has unlinked a subscription still points to this Sleeper. It waits for them
  // all.
  ~Sleeper() {
    const bool only_one_is_unlinked = was_woken_ && subscriptions_.size() == 1;
    int notifiers = 0;
    for (Subscription& one : subscriptions_) {
      if (!only_one_is_unlinked && one.condition->remove(one)) continue;
      one.was_notified = true;
      ++notifiers;
    }
    if (notifiers != 0 && !was_woken_) first_arrived_.park(never);
    if (notifiers <= 1) return;
    if (arrivals_.fetch_add(-notifiers - 1, relaxed) != notifiers) last_arrived_.park(never);
    // Pairs with the release in arrive(): every notifier is done with this.
    (void)arrivals_.load(acquire);
  }

  void sleep_until(Nanos time) noexcept { was_woken_ = first_arrived_.park(time); }

  /// From any thread.
  void interrupt() noexcept {
    Subscription& first = subscriptions_.front();
    if (first.condition->remove(first)) arrive();
  }

 private:
  static void wake_sleeper(WaitList::Node& node) noexcept {
    static_cast<Sleeper*>(static_cast<Subscription&>(node).waiter)->arrive();
  }

  void arrive() noexcept {
    const int before = arrivals_.fetch_add(1, release);
    if (before == 0) first_arrived_.unpark();
    if (before == -2) last_arrived_.unpark();
  }

  const std::span<Subscription> subscriptions_;
  // The notifiers so far. A leaving sleeper subtracts one more than all of them, so that the last
  // finds -2.
  Atomic<int> arrivals_{0};
  Parker first_arrived_;
  Parker last_arrived_;
  bool was_woken_ = false;
};

// One call's wait for one condition, or for any of several. It reads no clock until it first has to
// wait.
//
// `ready` must be safe to call at any time and from under no lock. A notification must follow
// every change that can make it true.
class Waiter {
 public:
  /// `key` lets a notifier pick this waiter out. `wait` must outlive it.
  Waiter(Condition& condition, const Wait& wait, std::uint64_t key = 0) noexcept
      : only_({&condition, key}), subscriptions_(&only_, 1), condition_(condition), wait_(wait) {}

  /// It spins by the first condition's policy, and competes for what each stands for.
  Waiter(std::span<Subscription> subscriptions, const Wait& wait) noexcept
      : subscriptions_(subscriptions),
        condition_(*subscriptions.front().condition),
        wait_(wait),
        is_competing_(true) {}

  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;

  ~Waiter() {
    if (!has_begun_) return;
    for (Subscription& one : subscriptions_) {
      if (time_ != start_) one.condition->add_blocked(time_ - start_);
      one.drop_priority();
    }
  }

  /// Ok once `ready` was true, or timeout, or cancelled by the call's token.
  Status until(FunctionRef<bool()> ready) { return until(ready, ready); }

  /// The same, where `seems_ready` is a cheaper test that may wrongly say no.
  [[gnu::noinline]] Status until(FunctionRef<bool()> seems_ready, FunctionRef<bool()> ready) {
    if (Blocker* const blocker = blocker_of(wait_)) {
      *blocker = {&condition_, only_.key};
      return Status::timeout;
    }
    for (read_clock();;) {
      if (const Status status = expiry(); status != Status::ok) return status;
      const bool is_long = time_ - start_ > starvation_time;
      if (is_long && is_competing_) {
        for (Subscription& one : subscriptions_) one.claim_priority();
      }
      if (!is_long && condition_.policy().poll(seems_ready, time_, deadline_)) return Status::ok;
      const Nanos sleep_start = time_;
      if (sleep(ready, deadline_)) {
        condition_.policy().record_sleep(sleep_start, time_);
        return Status::ok;
      }
    }
  }

  /// For what only a device can make true. Sleeps lengthen with the wait; a notification ends one.
  Status poll(FunctionRef<bool()> ready) {
    read_clock();
    // Nothing would wake a coroutine, so it holds its thread for a while, and is then called again.
    if (blocker_of(wait_) != nullptr) deadline_ = time_ + longest_poll_in_a_coroutine;
    if (expiry() == Status::ok && condition_.policy().poll(ready, time_, deadline_)) {
      return Status::ok;
    }
    for (;;) {
      if (const Status status = expiry(); status != Status::ok) return status;
      const Nanos length = std::clamp<Nanos>((time_ - start_) / 8, 10'000, 2'000'000);
      if (sleep(ready, std::min(time_ + length, deadline_))) return Status::ok;
    }
  }

  /// Competes with other threads for one of something, such that every waiter gets on.
  ///
  /// `attempt` answers full or empty if there is nothing to be had. If there is, it asks
  /// must_give_way() under the lock that decides the race, and on true also answers full or empty.
  template <class Attempt>
  Status compete(Blocking blocking, Attempt attempt, FunctionRef<bool()> ready) {
    is_competing_ = true;
    for (;;) {
      const Status status = attempt();
      if (rival_ != 0) {
        give_way(ready);
      } else if (blocking == Blocking::no || !is_blocked(status)) {
        return status;
      } else if (const Status waited = until(ready); waited != Status::ok) {
        return waited;
      }
    }
  }

  /// For compete()'s attempt.
  bool must_give_way() noexcept {
    const std::uintptr_t starving = condition_.starving_thread();
    if (starving != 0 && starving != this_thread()) rival_ = starving;
    return rival_ != 0;
  }

 private:
  static constexpr Nanos longest_poll_in_a_coroutine = 200'000;
  static constexpr Nanos longest_giving_way = real_or_model<Nanos>(1'000'000, 0);

  void read_clock() noexcept {
    time_ = now();
    if (std::exchange(has_begun_, true)) return;
    start_ = time_;
    deadline_ = deadline_of(wait_, start_);
  }

  Status expiry() const noexcept {
    if (stop_requested(wait_.token())) return Status::cancelled;
    return time_ >= deadline_ ? Status::timeout : Status::ok;
  }

  // The starving waiter has been woken, so this is brief and never sleeps. A waiter that does not
  // come, perhaps because it is paused, loses its priority until it asks again.
  [[gnu::noinline]] void give_way(FunctionRef<bool()> ready) {
    const std::uintptr_t rival = std::exchange(rival_, 0);
    Nanos time = now();
    const Nanos end = time + longest_giving_way;
    while (condition_.starving_thread() == rival && ready()) {
      if (time >= end) {
        condition_.replace_starving_thread(rival, 0);
        return;
      }
      time = condition_.policy().yield_or_pause(time);
    }
  }

  // Sleeps at most once, and says whether `ready` was true. It looks again however the sleep ended,
  // so a waiter that gives up never takes with it the one wake-up sent for an item.
  bool sleep(FunctionRef<bool()> ready, Nanos wake_at) {
    const bool is_old = std::exchange(has_slept_, true) || time_ - start_ > starvation_time;
    bool is_ready = false;
    {
      Sleeper sleeper(subscriptions_, start_,
                      is_old ? WaitList::Place::by_age : WaitList::Place::last);
      auto interrupt = [&sleeper] { sleeper.interrupt(); };
      const OnStop<decltype(interrupt)> on_stop(wait_.token(), interrupt);
      is_ready = ready();
      if (!is_ready) sleeper.sleep_until(wake_at);
    }
    time_ = now();
    return is_ready || ready();
  }

  Subscription only_;
  const std::span<Subscription> subscriptions_;
  Condition& condition_;  // the first of them
  const Wait& wait_;
  Nanos start_ = 0;
  Nanos time_ = 0;  // the latest reading
  Nanos deadline_ = never;
  std::uintptr_t rival_ = 0;  // the starving thread that the last attempt gave way to
  bool has_begun_ = false;
  bool has_slept_ = false;
  bool is_competing_ = false;
};

}  // namespace penstock::detail
