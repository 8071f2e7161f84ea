// Queue's algorithm, without its items: who may use which slot of a ring, and when.
//
// Each end counts the items that have passed it and publishes that count. An end may go as far as
// the other's count, plus the capacity if it pushes. It remembers that limit and looks again only
// on reaching it, so a run of calls touches nothing that the other end writes. A guard makes the
// threads that share an end into one.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "../status.hpp"
#include "../wait.hpp"
#include "biased_guard.hpp"
#include "guard.hpp"
#include "stop_state.hpp"
#include "storage.hpp"
#include "system.hpp"
#include "waiter.hpp"

namespace penstock::detail {

// Counts start just short of wrapping round, so that every test crosses that point.
inline constexpr std::uint64_t first_count = 0 - tuned<std::uint64_t>(5, 1);

template <bool pushes_, bool shared_>
struct RingEnd {
  static constexpr bool pushes = pushes_;
  static constexpr bool shared = shared_;

  explicit RingEnd(Crowd& crowd) noexcept
      : guard(crowd, Fence::asymmetric), ready(crowd, Fence::asymmetric) {}

  std::uint64_t count() const noexcept { return published.load(relaxed); }

  /// The next slot to use, and how many may be used in a row from there.
  std::size_t slot() const noexcept { return static_cast<std::size_t>(count() - lap_start); }
  std::size_t run() const noexcept { return static_cast<std::size_t>(run_end - count()); }

  // Under the guard.
  alignas(cache_line) std::uint64_t run_end = first_count;  // the limit, or the lap's end
  std::uint64_t lap_start = first_count;
  std::uint64_t limit = first_count;
  Atomic<bool> in_call{false};  // for catching a second thread at an unshared end
  Habit<1024> holding_back;
  std::conditional_t<shared, BiasedGuard, OwnedGuard> guard;

  alignas(cache_line) Atomic<std::uint64_t> published{first_count};
  alignas(cache_line) Condition ready;  // there is room, or an item
};

// Without NDEBUG, catches a second thread at an unshared end. It is always inlined, so the function
// that sets the flag also clears it, even if files built with and without NDEBUG are linked.
template <class End>
class SharingCheck {
 public:
  [[gnu::always_inline]] explicit SharingCheck(End& end) : end_(end) {
#ifndef NDEBUG
    if constexpr (!End::shared) {
      if (end_.in_call.load(relaxed)) [[unlikely]]
        throw_shared();
      end_.in_call.store(true, relaxed);
    }
#endif
  }
  SharingCheck(const SharingCheck&) = delete;
  SharingCheck& operator=(const SharingCheck&) = delete;
  [[gnu::always_inline]] ~SharingCheck() {
#ifndef NDEBUG
    if constexpr (!End::shared) end_.in_call.store(false, relaxed);
#endif
  }

 private:
  [[noreturn, gnu::noinline]] static void throw_shared() {
    throw std::logic_error(End::pushes
                               ? "penstock: two threads push at once to a single-producer queue"
                               : "penstock: two threads pop at once from a single-consumer queue");
  }

  [[maybe_unused]] End& end_;
};

template <bool many_producers, bool many_consumers>
class Ring {
 public:
  Ring(std::size_t capacity, std::size_t max_capacity, std::size_t spare_slots)
      : crowd_(this),
        max_capacity_(max_capacity),
        slots_(std::min(max_capacity, most_bytes) + spare_slots),
        first_capacity_(valid(capacity)),
        capacity_(capacity) {}

  /// On ok, `end` is locked and has a run of slots. Then call leave().
  template <class End>
  [[gnu::always_inline]] Status enter(End& end, bool may_block, Wait&& wait) {
    end.guard.lock();
    if (end.run() != 0 && !stop_.is_stopped()) [[likely]]
      return Status::ok;
    return enter_slowly(end, may_block, std::move(wait));
  }

  /// Passes slots of the present run.
  template <class End>
  [[gnu::always_inline]] void advance(End& end, std::size_t used) noexcept {
    // Pairs with the acquire in reach(): the other end touches these slots only after this one.
    end.published.store(end.count() + used, release);
  }

  /// Unlocks `end`, and wakes a sleeper for each slot it used.
  template <class End>
  [[gnu::always_inline]] void leave(End& end, std::size_t used) noexcept {
    end.guard.unlock();
    // Using none means that a constructor threw. This call may have been woken for that slot.
    used != 0 ? other(end).ready.notify(used) : end.ready.notify(1);
  }

  /// Starts another run, if a locked end that has finished one can without waiting.
  template <class End>
  bool go_on(End& end) noexcept {
    if (end.count() == end.limit && !end.ready.is_claimed()) end.limit += reach(end, end.limit);
    return start_run(end);
  }

  void close() noexcept {
    {
      const GuestLock lock(in.guard);
      in.run_end = in.limit = in.count();
      // Pairs with the acquire in is_closed(): who sees this sees the final count.
      closed_.store(true, release);
    }
    wake_all();
  }

  /// False if it was stopped already.
  bool stop(std::exception_ptr error) noexcept {
    const bool is_first = stop_.stop(std::move(error));
    wake_all();
    return is_first;
  }

  /// After stop(): waits for the calls that are using a slot. No later call uses one.
  void quiesce() noexcept {
    detail::quiesce(in.guard);
    detail::quiesce(out.guard);
  }

  /// The slots that hold items, oldest first. No call may be using a slot.
  template <class Visit>
  void for_each_filled(Visit visit) const {
    const std::size_t count = ahead(in.count(), out.count());
    for (std::size_t i = 0; i < count; ++i) visit((out.slot() + i) % slots_);
  }

  void set_capacity(std::size_t capacity) {
    valid(capacity);
    {
      const GuestLock lock(in.guard);
      in.run_end = in.limit = in.count();
      capacity_.store(capacity, relaxed);
    }
    in.ready.notify(Sleepers::all);
  }

  void reset() noexcept {
    reset(in);
    reset(out);
    capacity_.store(first_capacity_, relaxed);
    closed_.store(false, relaxed);
    stop_.reset();
  }

  std::size_t size() const noexcept {
    if (is_stopped()) return 0;
    // The two counts held at one moment if `popped` stood still around the other's reading.
    std::uint64_t popped = out.published.load(acquire);
    std::uint64_t pushed = 0;
    for (int tries = 0; tries < 4; ++tries) {
      pushed = in.published.load(acquire);
      if (const auto before = std::exchange(popped, out.published.load(acquire));
          before == popped) {
        break;
      }
    }
    return ahead(pushed, popped);
  }

  std::size_t slots() const noexcept { return slots_; }
  std::size_t capacity() const noexcept { return capacity_.load(relaxed); }
  std::size_t max_capacity() const noexcept { return max_capacity_; }
  bool is_closed() const noexcept { return closed_.load(acquire); }
  bool is_stopped() const noexcept { return stop_.is_stopped(); }
  std::uint64_t progress() const noexcept { return in.count() - first_count; }
  Status check() const { return stop_.check(); }

  Stats stats() const noexcept {
    const std::uint64_t popped = out.published.load(acquire);  // first, so it is never the larger
    return {progress(), popped - first_count, in.ready.blocked(), out.ready.blocked()};
  }

 private:
  // A run shorter than this costs more in cache misses than it moves.
  static constexpr std::size_t long_run = 256;
  static constexpr Nanos longest_pause = 1'000;  // several misses between distant cores
  static constexpr int most_looks = 8;

  static std::size_t ahead(std::uint64_t first, std::uint64_t second) noexcept {
    return static_cast<std::size_t>(
        std::max<std::int64_t>(static_cast<std::int64_t>(first - second), 0));
  }

  std::size_t valid(std::size_t capacity) const {
    if (positive(capacity, "a queue's capacity") > max_capacity_) {
      throw std::invalid_argument("penstock: a capacity of " + std::to_string(capacity) +
                                  " is above the queue's max_capacity of " +
                                  std::to_string(max_capacity_));
    }
    return capacity;
  }

  template <class End>
  auto& other(const End&) noexcept {
    if constexpr (End::pushes) {
      return out;
    } else {
      return in;
    }
  }

  // How many slots `end` could use if its count were `count`.
  template <class End>
  std::size_t reach(End& end, std::uint64_t count) noexcept {
    return ahead(other(end).published.load(acquire) + (End::pushes ? capacity() : 0), count);
  }

  template <class End>
  bool start_run(End& end) const noexcept {
    if (end.slot() == slots_) end.lap_start += slots_;
    end.run_end =
        end.count() + std::min<std::uint64_t>(end.limit - end.count(), slots_ - end.slot());
    return end.run() != 0;
  }

  template <class End>
  [[gnu::noinline]] Status enter_slowly(End& end, bool may_block, Wait wait) {
    Waiter waiter(end.ready, wait);
    bool locked = true;
    const auto attempt = [&] {
      if (!std::exchange(locked, false)) end.guard.lock();
      const std::optional<Status> status = renew_limit(end, waiter);
      if (status != Status::ok) {
        end.guard.step_down();
        end.guard.unlock();
      }
      return status;
    };
    const auto ready = [&] {
      return reach(end, end.count()) != 0 || is_closed() || stop_.is_stopped();
    };
    const Status status = waiter.compete(may_block, attempt, ready);
    if (status == Status::ok) return status;
    if (stop_.is_stopped()) return stop_.check();
    return status;
  }

  template <class End>
  std::optional<Status> renew_limit(End& end, const Waiter& waiter) noexcept {
    if (stop_.is_stopped()) return Status::cancelled;
    if (start_run(end)) return Status::ok;
    const bool closed = is_closed();  // before the count, which is final if this is true
    if (End::pushes && closed) return Status::closed;
    std::size_t slots = reach(end, end.count());
    if (slots == 0) return End::pushes ? Status::full : closed ? Status::closed : Status::empty;
    if (waiter.outranked()) return std::nullopt;
    slots = hold_back(end, slots);
    end.ready.found(slots, capacity());
    end.limit = end.count() + slots;
    start_run(end);
    return Status::ok;
  }

  // Two ends that follow each other closely pass cache lines back and forth for every item. So let
  // the other get ahead, for as long as it is quick enough to use the time.
  template <class End>
  std::size_t hold_back(End& end, std::size_t slots) noexcept {
    const std::size_t worthwhile = std::min(capacity() / 2, long_run);
    if (slots >= worthwhile || !end.holding_back.due()) return slots;
    const Nanos step = std::min(4 * static_cast<Nanos>(worthwhile), longest_pause);
    for (int look = 0; look < most_looks && slots < worthwhile; ++look) {
      pause_until(now() + step);
      if (const std::size_t before = std::exchange(slots, reach(end, end.count()));
          slots - before < 2) {
        if (look == 0) end.holding_back.failed();
        break;
      }
      end.holding_back.worked();
    }
    return slots;
  }

  template <class End>
  static void reset(End& end) noexcept {
    end.run_end = end.lap_start = end.limit = first_count;
    end.published.store(first_count, relaxed);
    end.ready.reset_blocked();
  }

  void wake_all() noexcept {
    in.ready.notify(Sleepers::all);
    out.ready.notify(Sleepers::all);
  }

  alignas(cache_line) Crowd crowd_;

  alignas(cache_line) const std::size_t max_capacity_;
  const std::size_t slots_;
  const std::size_t first_capacity_;
  Atomic<std::size_t> capacity_;
  Atomic<bool> closed_{false};
  StopState stop_;

 public:
  RingEnd<true, many_producers> in{crowd_};
  RingEnd<false, many_consumers> out{crowd_};
};

}  // namespace penstock::detail
