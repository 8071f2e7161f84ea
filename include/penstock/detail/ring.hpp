// A Queue's lock mode: a packed ring of slots, with a lock at each end.
//
// Each end counts the items that have passed it and publishes that count. An end may go as far as
// the other's count, plus the capacity if it pushes. It remembers that limit and looks again only
// on reaching it, so a run of calls touches nothing that the other end writes.
//
// A run is the consecutive slots that an end may use before it reaches its limit or wraps round.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "biased_lock.hpp"
#include "item_type.hpp"
#include "lock.hpp"
#include "mode_policy.hpp"
#include "storage.hpp"
#include "system.hpp"
#include "waiter.hpp"

namespace penstock::detail {

// Counts start just short of wrapping round, so that every test crosses that point.
inline constexpr std::uint64_t first_count = 0 - real_or_model<std::uint64_t>(5, 1);

/// How far one count is beyond another, or 0.
inline std::size_t lead(std::uint64_t first, std::uint64_t second) noexcept {
  return static_cast<std::size_t>(
      std::max<std::int64_t>(static_cast<std::int64_t>(first - second), 0));
}

template <bool pushes_, bool shared_>
struct RingEnd {
  static constexpr bool pushes = pushes_;
  static constexpr bool shared = shared_;

  explicit RingEnd(YieldStats& yields) noexcept : lock(yields), ready(yields, Fence::asymmetric) {}

  std::uint64_t count() const noexcept { return published.load(relaxed); }

  /// The next slot to use, and how many may be used in a row from there.
  std::size_t slot() const noexcept { return static_cast<std::size_t>(count() - lap_start); }
  std::size_t slots_in_run() const noexcept { return static_cast<std::size_t>(run_end - count()); }

  /// Passes slots of the present run.
  [[gnu::always_inline]] void advance(std::size_t used) noexcept {
    // Pairs with the acquire in Ring::available(): the other end touches these slots only after
    // this one.
    published.store(count() + used, release);
  }

  /// The next call has to look at the other end, and at the queue's state.
  void forget_limit() noexcept {
    limit = count();
    run_end = limit;
  }

  // Under `lock`: lap_start <= count() <= run_end <= limit, and run_end is within the lap.
  alignas(cache_line) std::uint64_t run_end = first_count;
  std::uint64_t lap_start = first_count;  // the count at which slot 0 was last used
  std::uint64_t limit = first_count;
  Atomic<bool> in_call{false};  // for catching a second thread at an unshared end
  Backoff<1024> batching;
  ModePolicy::Sample sample{.items = first_count};
  std::conditional_t<shared, BiasedLock, OwnerLock> lock;

  alignas(cache_line) Atomic<std::uint64_t> published{first_count};
  alignas(cache_line) Condition ready;  // there is room, or an item
};

template <bool many_producers, bool many_consumers>
class Ring {
 public:
  Ring(std::size_t capacity, std::size_t max_capacity, const ItemType& item, YieldStats& yields)
      : max_capacity_(max_capacity),
        // The spare slots keep the two ends of a full ring on different cache lines, and let
        // push_overwrite make its item before it drops the oldest.
        slots_(std::min(max_capacity, most_bytes) + std::max(cache_line / item.size, 1UZ)),
        item_size_(item.size),
        first_capacity_(checked_capacity(capacity)),
        capacity_(capacity),
        storage_(slots_, item.size, std::max(item.alignment, cache_line)),
        in(yields),
        out(yields) {}

  template <class T>
  T* slots() const noexcept {
    return storage_.as<T>();
  }

  /// The slot of the item with `from_front` items before it. No call may be using a slot.
  void* item(std::size_t from_front) const noexcept {
    return slots<std::byte>() + (out.slot() + from_front) % slots_ * item_size_;
  }

  template <class End>
  auto& other(const End&) noexcept {
    if constexpr (End::pushes) {
      return out;
    } else {
      return in;
    }
  }

  /// How many slots `end` could use now.
  template <class End>
  std::size_t available(End& end) noexcept {
    // Without the lock, the acquire keeps this count from being later than the other.
    const std::uint64_t count = end.published.load(acquire);
    return lead(other(end).published.load(acquire) + (End::pushes ? capacity() : 0), count);
  }

  /// For a locked end. False if it has reached its limit.
  template <class End>
  bool start_run(End& end) const noexcept {
    if (end.slot() == slots_) end.lap_start += slots_;
    end.run_end =
        end.count() + std::min<std::uint64_t>(end.limit - end.count(), slots_ - end.slot());
    return end.slots_in_run() != 0;
  }

  /// For a locked end that has reached its limit, and has found `slots` available.
  template <class End>
  void renew_limit(End& end, std::size_t slots) noexcept {
    slots = await_batch(end, slots);
    end.ready.policy().record_run(slots, capacity());
    end.limit = end.count() + slots;
    start_run(end);
  }

  /// For a locked end that has finished a run: starts another, if it can without waiting.
  template <class End>
  bool next_run(End& end) noexcept {
    if (end.count() == end.limit && !end.ready.has_starving_waiter()) end.limit += available(end);
    return start_run(end);
  }

  /// With both ends locked: passes one slot, whatever the limit.
  template <class End>
  void step(End& end) const noexcept {
    if (end.slot() == slots_) end.lap_start += slots_;
    end.advance(1);
    end.forget_limit();
  }

  /// With both ends locked: the ring has these counts, and item(0) is its first slot.
  void restart(std::uint64_t pushed, std::uint64_t popped) noexcept {
    // Pairs with the acquires in the observers: who sees either count sees what came before it.
    in.published.store(pushed, release);
    out.published.store(popped, release);
    in.lap_start = popped;
    out.lap_start = popped;
    in.forget_limit();
    out.forget_limit();
  }

  std::size_t checked_capacity(std::size_t capacity) const {
    if (checked_positive(capacity, "a queue's capacity") > max_capacity_) {
      throw std::invalid_argument("penstock: a capacity of " + std::to_string(capacity) +
                                  " is above the queue's max_capacity of " +
                                  std::to_string(max_capacity_));
    }
    return capacity;
  }

  /// With the push end locked.
  void set_capacity(std::size_t capacity) noexcept {
    in.forget_limit();
    capacity_.store(capacity, relaxed);
  }

  void reset() noexcept {
    restart(first_count, first_count);
    set_capacity(first_capacity_);
    in.ready.reset_blocked();
    out.ready.reset_blocked();
  }

  std::size_t capacity() const noexcept { return capacity_.load(relaxed); }
  std::size_t max_capacity() const noexcept { return max_capacity_; }

 private:
  // A run shorter than this costs more in cache misses than it moves.
  static constexpr std::size_t long_run = 256;
  static constexpr Nanos longest_pause = 1'000;  // several misses between distant cores
  static constexpr int most_pauses = 8;

  // Two ends that follow each other closely pass cache lines back and forth for every item. So let
  // the other get ahead, for as long as it is quick enough to use the time.
  template <class End>
  std::size_t await_batch(End& end, std::size_t slots) noexcept {
    const std::size_t worthwhile = std::min(capacity() / 2, long_run);
    if (slots >= worthwhile || !end.batching.should_try()) return slots;
    const Nanos pause = std::min(4 * static_cast<Nanos>(worthwhile), longest_pause);
    for (int pauses = 0; pauses < most_pauses && slots < worthwhile; ++pauses) {
      pause_until(now() + pause);
      const std::size_t before = slots;
      slots = available(end);
      if (slots - before < 2) {
        if (pauses == 0) end.batching.record_failure();
        break;
      }
      end.batching.record_success();
    }
    return slots;
  }

  alignas(cache_line) const std::size_t max_capacity_;
  const std::size_t slots_;
  const std::size_t item_size_;
  const std::size_t first_capacity_;
  Atomic<std::size_t> capacity_;
  Storage storage_;

 public:
  RingEnd<true, many_producers> in;
  RingEnd<false, many_consumers> out;
};

}  // namespace penstock::detail
