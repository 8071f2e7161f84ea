// The waiting policy: whether a thread spins or yields before it sleeps.
//
// Spinning pays when the other thread is running now. Yielding pays when it is waiting for this
// core. Both waste CPU when the next item is far off, and a yield loses a whole time slice to a
// busy neighbour. Nothing here knows the core count: each way is used while it has lately worked.
// All of it is advice, so lost updates do no harm.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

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

// Something worth trying while it works. Each failure in a row doubles the turns that it sits out.
template <std::uint32_t longest_rest>
class Habit {
 public:
  bool due() noexcept {
    const std::uint32_t left = resting_.load(relaxed);
    if (left != 0) resting_.store(left - 1, relaxed);
    return left == 0;
  }

  void worked() noexcept {
    if (next_rest_.load(relaxed) == 0) return;
    next_rest_.store(0, relaxed);
    resting_.store(0, relaxed);
  }

  void failed() noexcept {
    const std::uint32_t rest = next_rest_.load(relaxed);
    resting_.store(rest, relaxed);
    next_rest_.store(std::min(2 * rest + 1, longest_rest), relaxed);
  }

 private:
  Hint<std::uint32_t> resting_{0};
  Hint<std::uint32_t> next_rest_{0};
};

// What the threads of one primitive have learnt about who else wants their cores.
class Crowd {
 public:
  static constexpr Nanos lone_yield = 1'500;  // too quick for another thread to have run

  Crowd() noexcept = default;

  /// `owner->progress()` counts the items that have passed through. `owner` is not const, or GCC
  /// would warn that it is read before it is made.
  template <class Owner>
  explicit Crowd(Owner* owner) noexcept
      : owner_(owner),
        progress_([](const void* self) { return static_cast<const Owner*>(self)->progress(); }) {}

  bool may_yield(Nanos time) const noexcept { return time >= banned_until_.load(relaxed); }

  /// Whether a yield has lately found another thread to run, or it is time to find out again.
  bool suspects_company() noexcept { return sharing_.due(); }

  /// One of the primitive's threads gives up its core.
  void stepping_aside(Nanos time) noexcept {
    stepped_aside_.store(time, relaxed);
    if (progress_ != nullptr) progress_then_.store(progress_(owner_), relaxed);
  }

  /// Yields at `start`, and returns the time after it.
  Nanos yield_core(Nanos start) noexcept {
    stepping_aside(start);
    yield();
    const Nanos end = now();
    end - start > lone_yield ? sharing_.worked() : sharing_.failed();
    if (end - start > slow_yield && !ours_had_the_core(end)) ban(start, end);
    return end;
  }

 private:
  static constexpr Nanos slow_yield = 200'000;
  static constexpr Nanos brisk_item = 25'000;  // at a slower pace, a wake-up for each item is cheap
  static constexpr Nanos longest_ban = 2'000'000'000;

  // The primitive's own threads make a yield slow too. They either ran until they had to wait,
  // just now, or never had to wait and kept the items flowing.
  bool ours_had_the_core(Nanos end) const noexcept {
    const Nanos since = end - stepped_aside_.load(relaxed);
    if (since < slow_yield) return true;
    return progress_ != nullptr && progress_(owner_) - progress_then_.load(relaxed) >
                                       static_cast<std::uint64_t>(since / brisk_item);
  }

  // A hiccup costs a short ban. A neighbour that is still there afterwards costs a longer one.
  void ban(Nanos start, Nanos end) noexcept {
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
  Habit<256> sharing_;
  Hint<Nanos> banned_until_{0};
  Hint<Nanos> ban_length_{0};
  Hint<Nanos> stepped_aside_{0};
  Hint<std::uint64_t> progress_then_{0};
};

// How the threads waiting for one condition pass the time before they sleep.
class Patience {
 public:
  /// `gap` is the least time between two looks, for a condition that looking disturbs.
  Patience(Crowd& crowd, Nanos gap) noexcept : crowd_(crowd), gap_(gap) {}

  /// Looks at `ready` for some microseconds. Keeps `time` up to date.
  bool watch(FunctionRef<bool()> ready, Nanos& time, Nanos deadline) {
    const Nanos start = time;
    if (spinning_.due()) {
      // Spinning for each item of a trickle works, but keeps the core from threads that have work.
      const bool brief =
          trickling_.load(relaxed) && may_yield(time, deadline) && crowd_.suspects_company();
      if (spin(ready, time, start + (brief ? brief_spin_time : spin_time), deadline)) {
        spinning_.worked();
        return true;
      }
      spinning_.failed();
    }
    if (lingering_.due()) {
      if (may_yield(time, deadline) ? take_turns(ready, time, deadline)
                                    : spin(ready, time, start + linger_time, deadline)) {
        lingering_.worked();
        return true;
      }
      lingering_.failed();
    }
    crowd_.stepping_aside(time);
    return false;
  }

  /// After a wait there were `run` things to take, where `capacity` could have gathered.
  void found(std::size_t run, std::size_t capacity) noexcept {
    const bool trickling = run < capacity / 8;
    if (trickling_.load(relaxed) != trickling) trickling_.store(trickling, relaxed);
  }

  /// A sleep ended with the condition true. After a short one, yielding would have done.
  void slept(Nanos start, Nanos end) noexcept {
    if (end - start < linger_time && crowd_.may_yield(end)) lingering_.worked();
  }

 private:
  static constexpr Nanos spin_time = 5'000;
  static constexpr Nanos brief_spin_time = 400;
  static constexpr Nanos room_for_another = 300;
  static constexpr Nanos own_time_in_a_yield = 1'000;
  static constexpr Nanos linger_time =
      tuned<Nanos>(40'000, 0);                       // long enough for a sleeping peer to get up
  static constexpr Nanos yield_margin = 20'000'000;  // a yield can take several time slices

  // A waiter that has a core. Each look takes a cache line from the thread that is making
  // progress, so the more of them there are, the more rarely each one looks.
  class Watcher {
   public:
    explicit Watcher(Patience& patience) noexcept : patience_(patience) {
      patience_.watchers_.fetch_add(1, relaxed);
    }
    Watcher(const Watcher&) = delete;
    Watcher& operator=(const Watcher&) = delete;
    ~Watcher() { patience_.watchers_.fetch_sub(1, relaxed); }

    Nanos next_look(Nanos time) const noexcept {
      const Nanos others = patience_.watchers_.load(relaxed) - 1;
      const Nanos gap = patience_.gap_;
      return time + std::min(gap + others * std::max(4 * gap, room_for_another), linger_time);
    }

   private:
    Patience& patience_;
  };

  bool spin(FunctionRef<bool()> ready, Nanos& time, Nanos end, Nanos deadline) {
    const Watcher watcher(*this);
    do {
      time = pause_until(std::min(watcher.next_look(time), deadline));
      if (ready()) return true;
    } while (time < std::min(end, deadline));
    return false;
  }

  // The time that others run meanwhile is not spent waiting, so it does not count.
  bool take_turns(FunctionRef<bool()> ready, Nanos& time, Nanos deadline) {
    for (Nanos spent = 0; spent < linger_time && may_yield(time, deadline);) {
      const Nanos before = std::exchange(time, crowd_.yield_core(time));
      const bool alone = time - before <= Crowd::lone_yield;
      if (alone ? spin(ready, time, time, deadline) : ready()) return true;
      spent += alone ? time - before : own_time_in_a_yield;
    }
    return false;
  }

  bool may_yield(Nanos time, Nanos deadline) const noexcept {
    return deadline - time > yield_margin && crowd_.may_yield(time);
  }

  Crowd& crowd_;
  const Nanos gap_;
  Hint<int> watchers_{0};
  Hint<bool> trickling_{false};
  Habit<64> spinning_;
  Habit<256> lingering_;
};

}  // namespace penstock::detail
