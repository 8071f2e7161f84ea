// When a Queue uses tickets in place of its locks.
//
// Locks are quicker while one thread at a time makes a run of calls, and with more threads than
// cores. Tickets are quicker while threads with a core each take turns. Nothing here knows the
// machine: if threads keep colliding at an end's lock, tickets get a trial at that end, and the
// quicker mode gets longer before the next comparison. All of it is advice.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "biased_lock.hpp"
#include "system.hpp"

namespace penstock::detail {

enum class Side : std::size_t { pushes, pops };

struct Totals {
  std::uint64_t of(Side side) const noexcept { return side == Side::pushes ? pushed : popped; }

  std::uint64_t pushed;
  std::uint64_t popped;
};

inline double nanos_per_item(std::uint64_t items, Nanos time) noexcept {
  return static_cast<double>(time) / static_cast<double>(std::max<std::uint64_t>(items, 1));
}

// How long a session of tickets may go on.
struct SessionLimit {
  static constexpr Nanos trial = 250'000;

  /// `items` have passed `side` since the start.
  bool holds(Side side, std::uint64_t items, Nanos time) const noexcept {
    return time < end && (side != contended || time - start < trial || is_quick(items, time));
  }
  bool is_quick(std::uint64_t items, Nanos time) const noexcept {
    return nanos_per_item(items, time - start) < item_nanos_to_beat;
  }

  Nanos start = 0;
  Nanos end = 0;
  Side contended = Side::pushes;
  double item_nanos_to_beat = 0;
};

class ModePolicy {
 public:
  // A moment in lock mode, as one end saw it.
  struct Sample {
    Contention contention{};
    std::uint64_t items = 0;
    Nanos time = 0;
  };

  /// A switch takes time for each of the `cells`, so a larger ring switches more rarely.
  explicit ModePolicy(std::size_t cells) noexcept
      : hand_offs_to_measure_(cells == 0 ? UINT64_MAX : 32 + cells / 256),
        scale_(1 + static_cast<Nanos>(cells / 1024)) {}

  bool has_measured_enough(const Sample& start, std::uint64_t hand_offs,
                           std::uint64_t items) const noexcept {
    const std::uint64_t seen = hand_offs - start.contention.hand_offs;
    return seen >= hand_offs_to_measure_ ||
           (seen != 0 && (items - start.items) / long_run >= hand_offs_to_measure_);
  }

  /// With that side's end locked.
  bool wants_tickets(Side side, const Sample& start, const Sample& end) noexcept {
    const double item_nanos = nanos_per_item(end.items - start.items, end.time - start.time);
    if (end.time < next_trial_ || item_nanos < fewest_item_nanos || item_nanos > most_item_nanos)
      return false;
    const std::uint64_t collisions = end.contention.collisions - start.contention.collisions;
    if (collisions * rare_collision < end.items - start.items) return false;
    contended_.store(side, relaxed);
    lock_item_nanos_.store(item_nanos, relaxed);
    return true;
  }

  /// With both ends locked, once the items have moved.
  SessionLimit begin_session(Totals totals) noexcept {
    const Nanos time = now();
    const Nanos length = std::min(session_length_ * scale_, longest_session);
    limit_ = {time, time + length, contended_.load(relaxed),
              slack * lock_item_nanos_.load(relaxed)};
    items_at_start_ = totals.of(limit_.contended);
    return limit_;
  }

  /// With both ends locked.
  void record_session(Totals totals, Nanos time) noexcept {
    const std::uint64_t items = totals.of(limit_.contended) - items_at_start_;
    const Nanos length = time - limit_.start;
    // A stall so soon counts as two losses: some thread has no core, or has to sleep.
    if (length < SessionLimit::trial) delay_next_trial(time);
    if (length < SessionLimit::trial * scale_ || !limit_.is_quick(items, time))
      return delay_next_trial(time);
    session_length_ = std::min(8 * session_length_, longest_session);
    delay_ = 0;
  }

  /// With both ends locked.
  void delay_next_trial(Nanos time) noexcept {
    session_length_ = first_session;
    delay_ = std::clamp(4 * delay_, SessionLimit::trial * scale_, longest_delay);
    next_trial_ = time + delay_;
  }

 private:
  static constexpr double fewest_item_nanos = 30;    // no cache line changes core this quickly
  static constexpr double most_item_nanos = 10'000;  // any slower, and waiters sleep between items
  static constexpr double slack = 1.1;               // a tie goes to tickets, which are fairer
  static constexpr std::uint64_t long_run = 16;      // so many items count as one hand-off
  static constexpr std::uint64_t rare_collision = 1024;  // one in so many items
  static constexpr Nanos first_session = 2'000'000;
  static constexpr Nanos longest_session = 128'000'000;
  static constexpr Nanos longest_delay = 1'000'000'000;

  const std::uint64_t hand_offs_to_measure_;
  const Nanos scale_;
  AdvisoryAtomic<Side> contended_{Side::pushes};
  AdvisoryAtomic<double> lock_item_nanos_{0};

  // Written with both ends locked.
  SessionLimit limit_;
  std::uint64_t items_at_start_ = 0;
  Nanos session_length_ = first_session;
  Nanos delay_ = 0;
  Nanos next_trial_ = 0;
};

}  // namespace penstock::detail
