// Queue's algorithm, without its item type: which slot or cell a call gets, and when.
//
// The items are in one of two rings. A queue starts in lock mode (ring.hpp), which can do
// everything. While threads contend for an end, it may move to ticket mode (ticket_ring.hpp) for a
// session. A switch holds both ends' locks, the push end's first, and any call that needs one does
// it. During a session no end has a run, so a call that takes a lock goes on to the slow path.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <utility>

#include "../status.hpp"
#include "../wait.hpp"
#include "item_type.hpp"
#include "lock.hpp"
#include "mode_policy.hpp"
#include "ring.hpp"
#include "stop_state.hpp"
#include "system.hpp"
#include "ticket_ring.hpp"
#include "waiter.hpp"

namespace penstock::detail {

/// On ok, the call has `cell` or, if that is null, its end is locked and has a run of slots.
struct Entry {
  Status status = Status::ok;
  TicketRing::Cell* cell = nullptr;
};

template <bool many_producers, bool many_consumers>
class QueueCore {
 public:
  QueueCore(std::size_t capacity, std::size_t max_capacity, const ItemType& item)
      : yields_(this),
        item_(item),
        ring(capacity, max_capacity, item, yields_),
        tickets_(many_producers || many_consumers ? max_capacity : 0, item, yields_),
        policy_(tickets_.most_cells()) {}
  QueueCore(const QueueCore&) = delete;
  QueueCore& operator=(const QueueCore&) = delete;
  ~QueueCore() {
    const std::lock_guard let_close_finish(closing_);
    if (item_.destroy != nullptr) destroy_remaining_items();
  }

  /// On ok, call release_cell() next if there is a cell, and otherwise unlock_and_notify().
  template <class End>
  [[gnu::always_inline]] Entry enter(End& end, Blocking blocking, Wait&& wait) {
    const Locked locked = end.lock.try_lock_as_owner() ? Locked::yes : Locked::no;
    if (locked == Locked::yes && end.slots_in_run() != 0 && !stop_.is_stopped()) [[likely]]
      return {};
    return enter_without_run(end, blocking, std::move(wait), locked);
  }

  /// Unlocks `end`, and wakes a waiter for each slot that it used.
  template <class End>
  [[gnu::always_inline]] void unlock_and_notify(End& end, std::size_t used) noexcept {
    end.lock.unlock();
    announce(end, used);
  }

  /// Hands a cell on, and wakes a waiter if it was used. Only a push may leave it unused.
  template <class End>
  [[gnu::noinline]] void release_cell(End& end, TicketRing::Cell* cell, std::size_t used) noexcept {
    if (used != 0) {
      tickets_.finish(side_of(end), cell);
    } else {
      tickets_.stop_issuing();
      tickets_.withdraw(side_of(end));
    }
    announce(end, used);
  }

  /// After release_cell(): another whose item is there already, or null.
  TicketRing::Cell* next_filled_cell() noexcept { return tickets_.take_if_ready(Side::pops); }

  /// The next call that finds no run begins a session, if there can be one.
  void request_tickets() noexcept { tickets_.request_session(); }
  bool has_session() const noexcept { return tickets_.mode().has_session(); }

  /// Whether a try_ call at `end` may answer other than full or empty. Safe at any time.
  template <class End>
  bool may_go_on(End& end) noexcept {
    const Mode mode = tickets_.mode();
    const bool is_blocked =
        mode.has_session() ? !End::pushes && tickets_.is_empty() : ring.available(end) == 0;
    return !is_blocked || !tickets_.mode().has_not_switched_since(mode) || is_closed() ||
           stop_.is_stopped();
  }

  /// If the queue is open and full, `construct(slot)` makes an item in place of the oldest.
  bool overwrite_if_full(FunctionRef<void(void*)> construct) {
    bool is_full = false;
    with_push_end_locked([&] {
      const GuestGuard pops(ring.out.lock);
      const std::size_t size = lead(ring.in.count(), ring.out.count());
      is_full = size >= ring.capacity() && !stop_.is_stopped() && !is_closed();
      if (!is_full) return;
      construct(ring.item(size));
      if (item_.destroy != nullptr) item_.destroy(ring.item(0));
      // The push goes first, so that the queue never seems empty.
      ring.step(ring.in);
      ring.step(ring.out);
      dropped_.fetch_add(1, relaxed);
    });
    return is_full;
  }

  /// A consumer may destroy the queue before `wakeups` ends.
  void close(WaitList::Wakeups& wakeups) noexcept {
    const std::lock_guard lock(closing_);
    with_push_end_locked([this] {
      ring.in.forget_limit();
      // Pairs with the acquire in is_closed(): who sees this sees the final count.
      closed_.store(true, release);
    });
    ring.in.ready.notify(WaitList::all, wakeups);
    ring.out.ready.notify(WaitList::all, wakeups);
  }

  /// The call that stops the queue destroys its items.
  void stop(std::exception_ptr error) noexcept {
    const bool is_first = stop_.stop(std::move(error));
    ring.in.ready.notify(WaitList::all);
    ring.out.ready.notify(WaitList::all);
    interrupt_locks();
    tickets_.holder_left().notify(1);
    if (!is_first || item_.destroy == nullptr) return;
    // This waits for the calls that are using an item. No later call uses one, or moves them.
    with_push_end_locked([] {});
    quiesce(ring.out.lock);
    destroy_items();
  }

  void set_capacity(std::size_t capacity) {
    ring.checked_capacity(capacity);
    with_push_end_locked([&] { ring.set_capacity(capacity); });
    ring.in.ready.notify(WaitList::all);
  }

  void reset() noexcept {
    destroy_remaining_items();
    ring.reset();
    dropped_.store(0, relaxed);
    closed_.store(false, relaxed);
    stop_.reset();
  }

  std::size_t size() const noexcept {
    if (stop_.is_stopped()) return 0;
    return observe(
        [this] {
          return std::min(difference([this] { return ring.in.published.load(acquire); },
                                     [this] { return ring.out.published.load(acquire); }),
                          ring.max_capacity());
        },
        [this] {
          return std::min(difference([this] { return tickets_.position(Side::pushes); },
                                     [this] { return tickets_.position(Side::pops); }),
                          tickets_.cell_count());
        });
  }

  Stats stats() const noexcept {
    const Totals totals = observe(
        [this] {
          // The pops come first, so that they are never the larger.
          const std::uint64_t popped = ring.out.published.load(acquire);
          return Totals{ring.in.count(), popped};
        },
        [this] { return tickets_.totals(); });
    return {totals.pushed - first_count, totals.popped - first_count, ring.in.ready.blocked(),
            ring.out.ready.blocked(), dropped_.load(relaxed)};
  }

  bool is_closed() const noexcept { return closed_.load(acquire); }
  std::uint64_t progress() const noexcept { return ring.in.count() + ring.out.count(); }
  bool is_stopped() const noexcept { return stop_.is_stopped(); }
  Status check() const { return stop_.check(); }

 private:
  enum class Locked { no, yes };

  static constexpr int most_tries_for_a_ticket = real_or_model(64, 1);

  template <class End>
  static constexpr Side side_of(const End&) noexcept {
    return End::pushes ? Side::pushes : Side::pops;
  }

  template <class End>
  [[gnu::always_inline]] void announce(End& end, std::size_t used) noexcept {
    if (used != 0) [[likely]] {
      ring.other(end).ready.notify(used);
    } else {
      end.ready.notify(1);  // this call may have been woken for the slot that it leaves
    }
  }

  // The common cases that need no Waiter: nothing to pop, a free lock with a run, and a ticket.
  template <class End>
  [[gnu::noinline]] Entry enter_without_run(End& end, Blocking blocking, Wait wait, Locked locked) {
    if (locked == Locked::yes) end.lock.unlock();
    if (!End::pushes && blocking == Blocking::no && !may_go_on(end)) return {Status::empty};
    const Mode::Phase phase = tickets_.mode().phase();
    if constexpr (End::shared) {
      if (phase == Mode::locks && end.lock.try_lock()) {
        if (end.slots_in_run() != 0 && !stop_.is_stopped() && !has_measured_enough(end)) return {};
        return enter_slowly(end, blocking, wait, Locked::yes);
      }
    }
    if (phase == Mode::tickets && blocking == Blocking::yes && !wait.is_timed() &&
        !stop_.is_stopped()) {
      if (TicketRing::Cell* const cell = tickets_.take(side_of(end), end.ready))
        return {Status::ok, cell};
    }
    return enter_slowly(end, blocking, wait, Locked::no);
  }

  template <class End>
  [[gnu::noinline]] Entry enter_slowly(End& end, Blocking blocking, Wait& wait, Locked locked) {
    if (wait.is_timed()) wait = wait.started();
    Waiter waiter(end.ready, wait);
    TicketRing::Cell* cell = nullptr;
    const auto ready = [&] { return may_go_on(end); };
    const auto try_once = [&] {
      const bool came_locked = locked == Locked::yes;
      locked = Locked::no;  // only the first try has the caller's lock
      if (came_locked && keep_lock_or_unlock(end)) return start_run_or_unlock(end, waiter);
      return attempt(end, blocking, wait, waiter, cell);
    };
    const Status status = waiter.compete(blocking, try_once, ready);
    if (status != Status::ok && stop_.is_stopped()) return {stop_.check()};
    return {status, cell};
  }

  // One try to enter `end`. It may block for a lock or a switch of modes. For room or an item it
  // spins briefly at most, and then returns full or empty.
  template <class End>
  Status attempt(End& end, Blocking blocking, const Wait& wait, Waiter& waiter,
                 TicketRing::Cell*& cell) noexcept {
    for (;;) {
      if (stop_.is_stopped()) return Status::cancelled;
      if (End::pushes && is_closed()) return Status::closed;
      const Mode mode = tickets_.mode();
      if (mode.phase() == Mode::tickets) {
        const Entry entry = take_ticket(end, blocking, wait);
        cell = entry.cell;
        if (entry.status != start_again) return entry.status;
      }
      const auto should_abort = [&] {
        return stop_.is_stopped() || !tickets_.mode().has_not_switched_since(mode);
      };
      const Status status = mode.phase() == Mode::locks ? lock(end, {wait, should_abort})
                                                        : switch_mode(mode, {wait, should_abort});
      if (status == Status::ok) return start_run_or_unlock(end, waiter);
      if (status == start_again) continue;
      announce(end, 0);
      return status;
    }
  }

  template <class End>
  Entry take_ticket(End& end, Blocking blocking, const Wait& wait) noexcept {
    // A ticket commits its holder to a whole spin.
    const bool may_spin =
        blocking == Blocking::yes && !(wait.is_timed() && deadline_of(wait) - now() < longest_spin);
    for (int tries = 0; tries < most_tries_for_a_ticket; ++tries) {
      TicketRing::Cell* const cell =
          may_spin ? tickets_.take(side_of(end), end.ready) : tickets_.take_if_ready(side_of(end));
      if (cell != nullptr) return {Status::ok, cell};
      if (tickets_.mode().phase() != Mode::tickets) break;
      // Only lock mode can say full: a push that has a ticket may yet withdraw.
      if (!End::pushes && !may_spin && tickets_.is_empty()) return {Status::empty};
      relax();
    }
    return {start_again};
  }

  // Ok only in lock mode.
  template <class End>
  Status lock(End& end, LockWait lock_wait) noexcept {
    const Status status = end.lock.try_lock_as_owner() ? Status::ok : end.lock.lock(lock_wait);
    if (status != Status::ok) return status;
    return keep_lock_or_unlock(end) ? Status::ok : start_again;
  }

  // For a locked end. Unlocks it unless the queue is running, and in lock mode.
  template <class End>
  bool keep_lock_or_unlock(End& end) noexcept {
    if constexpr (End::shared) measure_contention(end);
    if (tickets_.mode().phase() == Mode::locks && !stop_.is_stopped()) return true;
    unlock_to_wait(end);
    return false;
  }

  template <class End>
  static void unlock_to_wait(End& end) noexcept {
    if constexpr (End::shared) end.lock.give_up_bias();
    end.lock.unlock();
  }

  template <class End>
  Status start_run_or_unlock(End& end, Waiter& waiter) noexcept {
    if (ring.start_run(end)) return Status::ok;
    const bool closed = is_closed();  // before the count, which is final if this is true
    const std::size_t slots = End::pushes && closed ? 0 : ring.available(end);
    if (slots != 0 && !waiter.must_give_way()) {
      ring.renew_limit(end, slots);
      return Status::ok;
    }
    unlock_to_wait(end);
    if (closed && slots == 0) return Status::closed;
    return End::pushes ? Status::full : Status::empty;
  }

  template <class End>
  bool has_measured_enough(const End& end) const noexcept {
    return policy_.has_measured_enough(end.sample, end.lock.contention().hand_offs, end.count());
  }

  template <class End>
  void measure_contention(End& end) noexcept {
    if (!has_measured_enough(end)) return;
    const ModePolicy::Sample present{end.lock.contention(), end.count(), now()};
    if (policy_.wants_tickets(side_of(end), std::exchange(end.sample, present), present))
      request_tickets();
  }

  // Begins the session that `seen` requests, or completes the one that it has. Never ok.
  [[gnu::noinline]] Status switch_mode(Mode seen, LockWait lock_wait) noexcept {
    const GuestGuard pushes(ring.in.lock, lock_wait);
    if (pushes.status() != Status::ok) return pushes.status();
    if (lock_wait.should_abort()) return start_again;
    const GuestGuard pops(ring.out.lock, lock_wait);
    if (pops.status() != Status::ok) return pops.status();
    if (!seen.has_session()) {
      move_to_cells();
      interrupt_locks();  // woken one by one, the locks' sleepers would miss most of a trial
      return start_again;
    }
    tickets_.stop_issuing();
    const auto is_drained = [this] { return tickets_.is_drained(); };
    const Status status = await_leaving(tickets_.holder_left(), is_drained, lock_wait);
    if (status != Status::ok) return status;
    move_to_slots();
    return start_again;
  }

  void move_to_cells() noexcept {
    const Totals totals{ring.in.count(), ring.out.count()};
    const std::size_t cells = std::min(ring.capacity(), tickets_.most_cells());
    if (cells == 0 || lead(totals.pushed, totals.popped) > cells) {
      policy_.delay_next_trial(now());
      return tickets_.return_to_locks();
    }
    ring.in.forget_limit();
    ring.out.forget_limit();
    ring.in.ready.turn_asymmetric();
    ring.out.ready.turn_asymmetric();
    tickets_.move_items_in(cells, totals, [this](std::size_t from_front, void* to) {
      item_.relocate(to, ring.item(from_front));
    });
    tickets_.begin_session(policy_.begin_session(totals),
                           is_closed() ? TicketRing::Pushes::refused : TicketRing::Pushes::allowed);
  }

  void move_to_slots() noexcept {
    const Totals totals = tickets_.totals();
    ring.restart(totals.pushed, totals.popped);
    tickets_.move_items_out([this](std::size_t from_front, void* from) {
      item_.relocate(ring.item(from_front), from);
    });
    const Nanos time = now();
    policy_.record_session(totals, time);
    if constexpr (many_producers) ring.in.sample = {ring.in.lock.contention(), totals.pushed, time};
    if constexpr (many_consumers)
      ring.out.sample = {ring.out.lock.contention(), totals.popped, time};
    tickets_.return_to_locks();
  }

  void switch_to_locks(Mode seen) noexcept {
    const auto should_abort = [&] { return !tickets_.mode().has_not_switched_since(seen); };
    (void)switch_mode(seen, {Wait(), should_abort});
  }

  // Runs `change` with the push end locked, in lock mode. It first ends any session of tickets.
  void with_push_end_locked(FunctionRef<void()> change) {
    for (;;) {
      if (const Mode mode = tickets_.mode(); mode.has_session()) switch_to_locks(mode);
      const GuestGuard guard(ring.in.lock);
      if (!has_session()) return change();
    }
  }

  // No other call is in flight. It leaves the counts as they are.
  void destroy_remaining_items() noexcept {
    if (const Mode mode = tickets_.mode(); mode.has_session()) switch_to_locks(mode);
    if (item_.destroy != nullptr && !stop_.is_stopped()) destroy_items();
  }

  void destroy_items() noexcept {
    const std::size_t items = lead(ring.in.count(), ring.out.count());
    for (std::size_t from_front = 0; from_front < items; ++from_front)
      item_.destroy(ring.item(from_front));
  }

  // Asks whichever ring has the items, until it has had them for the whole answer.
  template <class InSlots, class InCells>
  auto observe(InSlots in_slots, InCells in_cells) const noexcept {
    for (;;) {
      const Mode mode = tickets_.mode();
      const auto answer = mode.has_session() ? in_cells() : in_slots();
      if (tickets_.mode().has_not_switched_since(mode)) return answer;
    }
  }

  // The two counts held at one moment if `popped` stood still around the other's reading.
  static std::size_t difference(FunctionRef<std::uint64_t()> read_pushed,
                                FunctionRef<std::uint64_t()> read_popped) noexcept {
    std::uint64_t popped = read_popped();
    for (int tries = 1;; ++tries) {
      const std::uint64_t pushed = read_pushed();
      const std::uint64_t before = std::exchange(popped, read_popped());
      if (before == popped || tries == 4) return lead(pushed, popped);
    }
  }

  void interrupt_locks() noexcept {
    ring.in.lock.interrupt();
    ring.out.lock.interrupt();
  }

  alignas(cache_line) YieldStats yields_;

  alignas(cache_line) const ItemType item_;
  Atomic<bool> closed_{false};
  StopState stop_;

 public:
  Ring<many_producers, many_consumers> ring;

 private:
  TicketRing tickets_;
  alignas(cache_line) ModePolicy policy_;
  AdvisoryAtomic<std::uint64_t> dropped_{0};
  Mutex closing_;  // held for the whole of close(), so that the destructor can wait for it
};

}  // namespace penstock::detail
