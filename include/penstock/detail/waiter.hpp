// Blocking, written once for every primitive: spin, sleep, time out, stop, and let no one starve.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <stop_token>
#include <utility>

#include "../status.hpp"
#include "../wait.hpp"
#include "function_ref.hpp"
#include "parker.hpp"
#include "spin_policy.hpp"
#include "system.hpp"
#include "wait_list.hpp"

namespace penstock::detail {

class Waiter;

enum class Blocking { no, yes };

/// When a wait that starts at `start` runs out of time. For one that has started, any will do.
inline Nanos deadline_of(const Wait& wait, Nanos start = 0) noexcept {
  const Wait::Clock::time_point time{std::chrono::nanoseconds(start)};
  return std::chrono::nanoseconds(wait.deadline(time).time_since_epoch()).count();
}

// Something that can be waited for. Whoever makes it true notifies it.
class Condition : public WaitList {
 public:
  Condition(YieldStats& yields, Fence fence, Nanos poll_gap = 0) noexcept
      : WaitList(fence), policy_(yields, poll_gap) {}

  /// Whether a waiter that keeps losing races has asked the others to give way.
  bool has_starving_waiter() const noexcept { return starving_.load(relaxed) != nullptr; }

  void record_run(std::size_t run, std::size_t capacity) noexcept {
    policy_.record_run(run, capacity);
  }

  std::chrono::nanoseconds blocked() const noexcept {
    return std::chrono::nanoseconds(blocked_.load(relaxed));
  }
  void add_blocked(Nanos time) noexcept { blocked_.fetch_add(time, relaxed); }
  void reset_blocked() noexcept { blocked_.store(0, relaxed); }

 private:
  friend Waiter;

  Hint<const Waiter*> starving_{nullptr};  // only compared: that Waiter may be gone
  // Waiters write these, so they are off the line that notifiers read.
  alignas(cache_line / 2) SpinPolicy policy_;
  Hint<Nanos> blocked_{0};
};

// A thread's entry in a WaitList.
struct SleepingThread : WaitList::Node {
  SleepingThread(std::uint64_t its_key, Nanos its_start) noexcept
      : Node{&unpark_thread, its_key, its_start} {}

  static void unpark_thread(Node& node) noexcept {
    SleepingThread& thread = static_cast<SleepingThread&>(node);
    thread.parker.unpark();
  }

  Parker parker;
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
    if (time_ != start_) condition_.add_blocked(time_ - start_);
    if (is_starving_) replace_starving(this, nullptr);
  }

  /// Ok once `ready` was true, or timeout, or cancelled by the call's token.
  Status until(FunctionRef<bool()> ready) { return until(ready, ready); }

  /// The same, where `seems_ready` is a cheaper test that may wrongly say no.
  [[gnu::noinline]] Status until(FunctionRef<bool()> seems_ready, FunctionRef<bool()> ready) {
    for (read_clock();;) {
      if (const Status status = expiry(); status != Status::ok) return status;
      const bool is_long = time_ - start_ > starvation_time;
      if (is_long && is_competing_ && replace_starving(nullptr, this)) is_starving_ = true;
      if (!is_long && condition_.policy_.poll(seems_ready, time_, deadline_)) return Status::ok;
      const Nanos sleep_start = time_;
      if (sleep(ready, deadline_)) {
        condition_.policy_.record_sleep(sleep_start, time_);
        return Status::ok;
      }
    }
  }

  /// For what only a device can make true. Sleeps lengthen with the wait; a notification ends one.
  Status poll(FunctionRef<bool()> ready) {
    read_clock();
    if (expiry() == Status::ok && condition_.policy_.poll(ready, time_, deadline_)) {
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
      if (rival_ != nullptr) {
        give_way(ready);
      } else if (blocking == Blocking::no || (status != Status::full && status != Status::empty)) {
        return status;
      } else if (const Status waited = until(ready); waited != Status::ok) {
        return waited;
      }
    }
  }

  /// For compete()'s attempt.
  bool must_give_way() noexcept {
    const Waiter* const starving = condition_.starving_.load(relaxed);
    if (starving != this) rival_ = starving;
    return rival_ != nullptr;
  }

 private:
  static constexpr Nanos starvation_time = 1'000'000;
  static constexpr Nanos longest_giving_way = tuned<Nanos>(1'000'000, 0);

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

  bool replace_starving(const Waiter* expected, const Waiter* next) noexcept {
    return condition_.starving_.load(relaxed) == expected &&
           condition_.starving_.compare_exchange_strong(expected, next, relaxed);
  }

  // The starving waiter has been woken, so this is brief and never sleeps. A waiter that does not
  // come, perhaps because it is paused, loses its priority until it asks again.
  [[gnu::noinline]] void give_way(FunctionRef<bool()> ready) {
    const Waiter* const rival = std::exchange(rival_, nullptr);
    Nanos time = now();
    const Nanos end = time + longest_giving_way;
    while (condition_.starving_.load(relaxed) == rival && ready()) {
      if (time >= end) {
        replace_starving(rival, nullptr);
        return;
      }
      time = condition_.policy_.yield_or_pause(time);
    }
  }

  // Sleeps at most once, and says whether `ready` was true. It looks again however the sleep ended,
  // so a waiter that gives up never takes with it the one wake-up sent for an item.
  bool sleep(FunctionRef<bool()> ready, Nanos wake_at) {
    SleepingThread thread(key_, is_starving_ ? 0 : start_);
    auto wake_this_thread = [&] {
      if (condition_.remove(thread)) thread.parker.unpark();
    };
    const OnStop<decltype(wake_this_thread)> on_stop(wait_.token(), wake_this_thread);
    const bool goes_first = std::exchange(has_slept_, true) || is_starving_;
    condition_.add(thread, goes_first ? WaitList::Place::by_age : WaitList::Place::last);
    bool is_ready = false;
    {
      struct Leave {
        ~Leave() {
          // A notifier that has taken the node still points to it.
          if (!was_woken && !list.remove(thread)) thread.parker.park(never);
        }
        WaitList& list;
        SleepingThread& thread;
        bool was_woken = false;
      } leave{condition_, thread};

      is_ready = ready();
      // The callback takes the list's mutex, so either it finds the node or this sees the stop.
      if (!is_ready && !stop_requested(wait_.token()))
        leave.was_woken = thread.parker.park(wake_at);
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
  const Waiter* rival_ = nullptr;  // the starving waiter that the last attempt gave way to
  bool has_begun_ = false;
  bool has_slept_ = false;
  bool is_competing_ = false;
  bool is_starving_ = false;
};

}  // namespace penstock::detail
