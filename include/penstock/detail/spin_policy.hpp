// Whether a waiting thread spins or yields before it sleeps.
//
// Spinning pays when the other thread is running now. Yielding pays when it is waiting for this
// core. Both waste CPU when the next item is far off, and a yield loses a whole time slice to an
// unrelated busy thread. Nothing here knows the core count: each way is used while it has lately
// worked. All of it is advice, so lost updates do no harm.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "function_ref.hpp"
#include "system.hpp"

namespace penstock::detail {

/// Spins until the clock reads `end`, and returns that reading.
inline Nanos pause_until(Nanos end) noexcept {
  for (;;) {
    relax();
    if (const Nanos time = now(); time >= end) return time;
  }
}

// Exponential backoff, counted in chances: each failure in a row doubles how many are skipped.
template <std::uint32_t most_skips>
class Backoff {
 public:
  bool should_try() noexcept {
    const std::uint32_t left = skips_left_.load(relaxed);
    if (left != 0) skips_left_.store(left - 1, relaxed);
    return left == 0;
  }

  void record_success() noexcept {
    if (next_skips_.load(relaxed) == 0) return;
    next_skips_.store(0, relaxed);
    skips_left_.store(0, relaxed);
  }

  void record_failure() noexcept {
    const std::uint32_t skips = next_skips_.load(relaxed);
    skips_left_.store(skips, relaxed);
    next_skips_.store(std::min(2 * skips + 1, most_skips), relaxed);
  }

  /// Returns `succeeded`.
  bool record(bool succeeded) noexcept {
    if (succeeded) {
      record_success();
    } else {
      record_failure();
    }
    return succeeded;
  }

 private:
  AdvisoryAtomic<std::uint32_t> skips_left_{0};
  AdvisoryAtomic<std::uint32_t> next_skips_{0};
};

// What the yields of one primitive's threads have shown about who else wants their cores.
class YieldStats {
 public:
  static constexpr Nanos empty_yield = 1'500;  // too quick for another thread to have run

  YieldStats() noexcept = default;

  /// `owner->progress()` counts the items that have passed through. `owner` is not const, or GCC
  /// would warn that it is read before it is made.
  template <class Owner>
  explicit YieldStats(Owner* owner) noexcept
      : owner_(owner),
        progress_([](const void* self) { return static_cast<const Owner*>(self)->progress(); }) {}

  bool may_yield(Nanos time) const noexcept { return time >= banned_until_.load(relaxed); }

  /// Whether a yield has lately found another thread to run, or it is time to find out again.
  bool cores_seem_shared() noexcept { return shared_cores_.should_try(); }

  /// One of the primitive's threads is about to yield or sleep.
  void record_core_given_up(Nanos time) noexcept {
    given_up_at_.store(time, relaxed);
    if (progress_ != nullptr) progress_then_.store(progress_(owner_), relaxed);
  }

  /// Yields at `start`, and returns the time after it.
  Nanos yield_core(Nanos start) noexcept {
    record_core_given_up(start);
    yield();
    const Nanos end = now();
    shared_cores_.record(end - start > empty_yield);
    if (end - start > slow_yield && !own_threads_ran(end)) ban_yields(start, end);
    return end;
  }

 private:
  static constexpr Nanos slow_yield = 200'000;
  static constexpr Nanos slow_item = 25'000;  // at this pace, a wake-up for each item is cheap
  static constexpr Nanos longest_ban = 2'000'000'000;

  // The primitive's own threads make a yield slow too. They either ran until they had to wait,
  // just now, or never had to wait and kept the items flowing.
  bool own_threads_ran(Nanos end) const noexcept {
    const Nanos since = end - given_up_at_.load(relaxed);
    if (since < slow_yield) return true;
    return progress_ != nullptr && progress_(owner_) - progress_then_.load(relaxed) >
                                       static_cast<std::uint64_t>(since / slow_item);
  }

  // One slow yield costs a short ban. Another soon after that ban costs a longer one.
  void ban_yields(Nanos start, Nanos end) noexcept {
    const Nanos until = banned_until_.load(relaxed);
    if (start < until) return;  // another thread met the same delay
    const Nanos lost = end - start;
    const Nanos last = ban_length_.load(relaxed);
    const bool again = start - until < std::max(last, lost);
    const Nanos length = std::min(again ? 8 * std::max(last, lost) : lost, longest_ban);
    ban_length_.store(length, relaxed);
    banned_until_.store(end + length, relaxed);
  }

  const void* owner_ = nullptr;
  std::uint64_t (*progress_)(const void*) = nullptr;
  Backoff<256> shared_cores_;
  AdvisoryAtomic<Nanos> banned_until_{0};
  AdvisoryAtomic<Nanos> ban_length_{0};
  AdvisoryAtomic<Nanos> given_up_at_{0};
  AdvisoryAtomic<std::uint64_t> progress_then_{0};
};

/// The most that a waiter spins and yields: long enough for a sleeping thread to wake.
inline constexpr Nanos longest_spin = real_or_model<Nanos>(40'000, 0);

// How the threads waiting for one condition pass the time before they sleep: a spin phase, and
// then a yield phase.
class SpinPolicy {
 public:
  /// `poll_gap` is the least time between two polls, for a condition that polling disturbs.
  SpinPolicy(YieldStats& yields, Nanos poll_gap) noexcept : yields_(yields), poll_gap_(poll_gap) {}

  /// Polls `ready` for some microseconds. Keeps `time` up to date.
  bool poll(FunctionRef<bool()> ready, Nanos& time, Nanos deadline) {
    const Nanos start = time;
    if (spin_phase_.should_try()) {
      // Spinning for items that come one by one works, but keeps the core from threads with work.
      const bool is_brief =
          runs_are_short_.load(relaxed) && may_yield(time, deadline) && yields_.cores_seem_shared();
      const Nanos end = start + (is_brief ? brief_spin_time : spin_time);
      if (spin_phase_.record(spin(ready, time, end, deadline))) return true;
    }
    if (yield_phase_.should_try()) {
      const bool is_ready = may_yield(time, deadline)
                                ? yield_until(ready, time, deadline)
                                : spin(ready, time, start + longest_spin, deadline);
      if (yield_phase_.record(is_ready)) return true;
    }
    yields_.record_core_given_up(time);
    return false;
  }

  /// Lets another thread have this core, unless yields are banned. Returns the time after it.
  Nanos yield_or_pause(Nanos time) noexcept {
    return yields_.may_yield(time) ? yields_.yield_core(time) : pause_until(time + brief_spin_time);
  }

  /// After a wait there were `run` things to take, where `capacity` could have gathered.
  void record_run(std::size_t run, std::size_t capacity) noexcept {
    const bool is_short = run < capacity / 8;
    if (runs_are_short_.load(relaxed) != is_short) runs_are_short_.store(is_short, relaxed);
  }

  /// A sleep ended with the condition true. After a short one, yielding would have done.
  void record_sleep(Nanos start, Nanos end) noexcept {
    if (end - start < longest_spin && yields_.may_yield(end)) yield_phase_.record_success();
  }

 private:
  static constexpr Nanos spin_time = 5'000;
  static constexpr Nanos brief_spin_time = 400;
  static constexpr Nanos gap_for_each_spinner = 300;
  static constexpr Nanos own_time_in_a_yield = 1'000;
  static constexpr Nanos yield_margin = 20'000'000;  // a yield can take several time slices

  // Counts a spinning thread. Each poll takes a cache line from the thread that is making
  // progress, so the more spinners there are, the more rarely each one polls.
  class Spinner {
   public:
    explicit Spinner(SpinPolicy& policy) noexcept : policy_(policy) {
      policy_.spinners_.fetch_add(1, relaxed);
    }
    Spinner(const Spinner&) = delete;
    Spinner& operator=(const Spinner&) = delete;
    ~Spinner() { policy_.spinners_.fetch_sub(1, relaxed); }

    Nanos next_poll(Nanos time) const noexcept {
      const Nanos others = policy_.spinners_.load(relaxed) - 1;
      const Nanos gap = policy_.poll_gap_;
      return time + std::min(gap + others * std::max(4 * gap, gap_for_each_spinner), longest_spin);
    }

   private:
    SpinPolicy& policy_;
  };

  bool spin(FunctionRef<bool()> ready, Nanos& time, Nanos end, Nanos deadline) {
    const Spinner spinner(*this);
    do {
      time = pause_until(std::min(spinner.next_poll(time), deadline));
      if (ready()) return true;
    } while (time < std::min(end, deadline));
    return false;
  }

  // The time that other threads run meanwhile is not spent waiting, so it does not count.
  bool yield_until(FunctionRef<bool()> ready, Nanos& time, Nanos deadline) {
    for (Nanos spent = 0; spent < longest_spin && may_yield(time, deadline);) {
      const Nanos before = time;
      time = yields_.yield_core(before);
      const bool was_empty = time - before <= YieldStats::empty_yield;
      if (was_empty ? spin(ready, time, time, deadline) : ready()) return true;
      spent += was_empty ? time - before : own_time_in_a_yield;
    }
    return false;
  }

  bool may_yield(Nanos time, Nanos deadline) const noexcept {
    return deadline - time > yield_margin && yields_.may_yield(time);
  }

  YieldStats& yields_;
  const Nanos poll_gap_;
  AdvisoryAtomic<int> spinners_{0};
  AdvisoryAtomic<bool> runs_are_short_{false};
  Backoff<64> spin_phase_;
  Backoff<256> yield_phase_;
};

}  // namespace penstock::detail
