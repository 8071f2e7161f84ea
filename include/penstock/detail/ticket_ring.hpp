// A Queue's ticket mode: a call takes a ticket by fetch-and-add, and spins on that ticket's cell.
//
// The ring is in use for one session at a time. It has no sleeping, closing or resizing: a call
// that needs one of those, or waits too long, ends the session. Then no more tickets are issued,
// and each holder either finishes or, if its cell is not ready, withdraws. Once all have, the items
// left are moved out in ticket order.
//
// Withdrawing keeps the order. A consumer withdraws only if its item's push was still unfinished
// after the last ticket was issued. So that push overlaps every push with a later ticket, and may
// count as coming after those whose items were popped.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "cell_layout.hpp"
#include "function_ref.hpp"
#include "item_type.hpp"
#include "mode_policy.hpp"
#include "spin_policy.hpp"
#include "storage.hpp"
#include "system.hpp"
#include "waiter.hpp"

namespace penstock::detail {

// A queue's mode. The number only grows, so it also tells one session from the next.
class Mode {
 public:
  enum Phase : std::uint64_t { locks, tickets_requested, tickets, tickets_ending, phases };

  explicit Mode(std::uint64_t number) noexcept : number_(number) {}

  Phase phase() const noexcept { return static_cast<Phase>(number_ % phases); }
  bool has_session() const noexcept { return phase() >= tickets; }

  /// The items are in slots in the first two phases, and in cells in the last two.
  bool has_not_switched_since(Mode other) const noexcept {
    return number_ / 2 == other.number_ / 2;
  }

  /// The number of the next mode with this phase.
  std::uint64_t next(Phase wanted) const noexcept {
    return number_ - phase() + wanted + (wanted > phase() ? 0 : std::uint64_t{phases});
  }
  std::uint64_t number() const noexcept { return number_; }

 private:
  std::uint64_t number_;
};

class TicketRing {
 public:
  // The item follows it in memory.
  struct Cell {
    // 2t while it waits for the push with ticket t, and 2t + 1 while it holds that push's item.
    // Stored with release and loaded with acquire: it hands the item over, and the cell back.
    Atomic<std::uint64_t> stamp{0};
  };

  /// It has no cells if items cannot be relocated.
  TicketRing(std::size_t max_capacity, const ItemType& item, YieldStats& yields)
      : most_cells_(
            item.relocate == nullptr ? 0 : std::min(max_capacity, most_bytes / cell_size(item))),
        item_offset_(item_offset(item.alignment)),
        layout_(most_cells_, cell_size(item)),
        storage_(most_cells_ == 0 ? Storage()
                                  : Storage(layout_.rows(), layout_.row_size(),
                                            std::max(item.alignment, cache_line))),
        holder_left_(yields, Fence::asymmetric) {}
  TicketRing(const TicketRing&) = delete;
  TicketRing& operator=(const TicketRing&) = delete;
  ~TicketRing() {
    for (std::size_t i = 0; i < cells_made_; ++i) std::destroy_at(cell_at(i));
  }

  std::size_t most_cells() const noexcept { return most_cells_; }

  // Pairs with the releases that store it: the ring that it names is complete.
  Mode mode() const noexcept { return Mode(mode_.load(acquire)); }

  void request_session() noexcept {
    const Mode mode(mode_.load(relaxed));
    std::uint64_t expected = mode.number();
    if (mode.phase() == Mode::locks)
      mode_.compare_exchange_strong(expected, mode.next(Mode::tickets_requested), relaxed);
  }

  // The calls of a producer or consumer.

  /// Its cell, ready to use: finish() or withdraw() next. Null if the session has ended. The time
  /// that it spins is added to `waits`.
  Cell* take(Side side, Condition& waits) noexcept {
    // Acquires the session from begin_session(). Releases this thread's earlier calls to
    // stop_issuing() and is_empty().
    const std::uint64_t ticket = counter(side).next.fetch_add(1, acq_rel);
    if (ticket & ended) return nullptr;
    check_limit(side, ticket);
    Cell* const cell = cell_of(ticket);
    if (is_ready(*cell, side, ticket) || await_turn(*cell, side, ticket, waits)) return cell;
    withdraw(side);
    return nullptr;
  }

  /// The same, but null unless the next cell is ready now and no other thread takes it first.
  Cell* take_if_ready(Side side) noexcept {
    // The acquire and the release are take()'s. No ticket recurs, so the exchange fails if the
    // session has changed.
    std::uint64_t ticket = counter(side).next.load(acquire);
    if (ticket & ended) return nullptr;
    Cell* const cell = cell_of(ticket);
    if (!is_ready(*cell, side, ticket) ||
        !counter(side).next.compare_exchange_strong(ticket, ticket + 1, release)) {
      return nullptr;
    }
    check_limit(side, ticket);
    return cell;
  }

  /// True only if, at some moment, every item had a consumer's ticket.
  bool is_empty() noexcept {
    // Pairs with the release in take(): the pushes that came before those pops are counted below.
    const std::uint64_t pops = counter(Side::pops).next.load(acquire);
    return !(pops & ended) && counter(Side::pushes).next.load(relaxed) <= pops;
  }

  template <class T>
  static T* item_in(Cell* cell) noexcept {
    return static_cast<T*>(offset(cell, item_offset(alignof(T))));
  }

  void finish(Side side, Cell* cell) noexcept {
    // A push takes the stamp from 2t to 2t + 1. A pop takes it on to 2(t + cells), a lap later.
    const std::uint64_t step = side == Side::pushes ? 1 : 2 * cell_count() - 1;
    cell->stamp.store(cell->stamp.load(relaxed) + step, release);
    holder_left_.notify(1);
  }

  /// After stop_issuing(). It leaves the cell as it is.
  void withdraw(Side side) noexcept {
    // Pairs with the acquire in is_drained(): this thread is done with the cell and the session.
    counter(side).withdrawn.fetch_add(1, release);
    holder_left_.notify(1);
  }

  /// For a ticket's holder, or with both ends locked: either keeps the session from changing.
  void stop_issuing() noexcept {
    for (Counter& counter : counters_) {
      // Pairs with the release in take(): a consumer that withdraws sees every push that finished
      // before any ticket was taken.
      const std::uint64_t next = counter.next.fetch_or(ended, acquire);
      if (!(next & ended)) counter.issued_until.store(next, relaxed);
    }
    mode_.fetch_or(Mode::tickets_ending, relaxed);
  }

  // Switching modes, with both ends locked.

  /// Lays out `cells` for a session, with the queue's items in the first of them.
  /// `move_in(from_front, to)` relocates the item with `from_front` items before it.
  void move_items_in(std::size_t cells, Totals totals,
                     FunctionRef<void(std::size_t, void*)> move_in) noexcept {
    for (; cells_made_ < most_cells_; ++cells_made_) std::construct_at(cell_at(cells_made_));
    const std::uint64_t last = std::max(counter(Side::pushes).issued_until.load(relaxed),
                                        counter(Side::pops).issued_until.load(relaxed));
    const std::uint64_t first = (last / cells + 1) * cells;
    const std::uint64_t items = totals.pushed - totals.popped;
    counter(Side::pushes).first = first + items;
    counter(Side::pops).first = first;
    first_ticket_.store(first, relaxed);
    first_popped_.store(totals.popped, relaxed);
    cell_count_.store(cells, relaxed);
    for (std::size_t i = 0; i < cells; ++i) {
      Cell* const cell = cell_at(i);
      if (i < items) move_in(i, offset(cell, item_offset_));
      cell->stamp.store(2 * (first + i) + (i < items ? 1 : 0), relaxed);
    }
  }

  enum class Pushes { allowed, refused };

  /// After move_items_in().
  void begin_session(const SessionLimit& limit, Pushes pushes) noexcept {
    Counter& in = counter(Side::pushes);
    Counter& out = counter(Side::pops);
    limit_ = limit;
    in.withdrawn.store(0, relaxed);
    out.withdrawn.store(0, relaxed);
    in.issued_until.store(pushes == Pushes::allowed ? unknown : in.first, relaxed);
    out.issued_until.store(unknown, relaxed);
    holder_left_.turn_asymmetric();
    in.next.store(in.first | ended, relaxed);
    out.next.store(out.first | ended, relaxed);
    // The mode is stored first, so that no ticket's holder reads the previous mode. The pushes open
    // before the pops, so that no push gets a ticket after a consumer has ended the session.
    mode_.store(mode().next(Mode::tickets), release);
    if (pushes == Pushes::allowed) in.next.store(in.first, release);
    out.next.store(out.first, release);
  }

  Condition& holder_left() noexcept { return holder_left_; }

  /// After stop_issuing(): whether every holder has finished or withdrawn.
  bool is_drained() noexcept {
    std::uint64_t must_finish = 0;  // the tickets not withdrawn; the first items count as pushes
    for (Counter& counter : counters_) {
      const std::uint64_t issued_until = counter.issued_until.load(relaxed);
      if (issued_until == unknown) return false;
      must_finish += issued_until - first_ticket_.load(relaxed) - counter.withdrawn.load(acquire);
    }
    const Totals done = finished();
    return must_finish == done.pushed + done.popped;
  }

  /// Once drained. `move_out(from_front, from)` relocates the item with `from_front` items before
  /// it.
  void move_items_out(FunctionRef<void(std::size_t, void*)> move_out) noexcept {
    std::uint64_t ticket = unknown;
    for (std::size_t i = 0; i < cell_count(); ++i)
      ticket = std::min(ticket, cell_at(i)->stamp.load(relaxed) / 2);
    const std::uint64_t end = counter(Side::pushes).issued_until.load(relaxed);
    for (std::size_t from_front = 0; ticket < end; ++ticket) {
      Cell* const cell = cell_of(ticket);
      if (cell->stamp.load(relaxed) != 2 * ticket + 1) continue;
      move_out(from_front, offset(cell, item_offset_));
      ++from_front;
    }
  }

  /// Completes a session whose items were taken, or turns down a request for one.
  void return_to_locks() noexcept { mode_.store(mode().next(Mode::locks), release); }

  // Observers. An answer holds only if mode() has the same ring before and after it.

  /// The calls that have finished. It reads every cell.
  Totals totals() const noexcept {
    const std::uint64_t before = first_popped_.load(relaxed);
    const Totals done = finished();
    return {before + done.pushed, before + done.popped};
  }

  /// The next ticket, less those withdrawn. The two sides differ by the size, calls in flight
  /// included.
  std::uint64_t position(Side side) const noexcept {
    const Counter& counter = counters_[std::to_underlying(side)];
    const std::uint64_t next = counter.next.load(acquire);
    const std::uint64_t issued_until = counter.issued_until.load(relaxed);
    if (issued_until != unknown) return issued_until - counter.withdrawn.load(relaxed);
    return next & ~ended;
  }

  std::size_t cell_count() const noexcept { return cell_count_.load(relaxed); }

 private:
  static constexpr std::uint64_t ended = std::uint64_t{1} << 63;
  static constexpr std::uint64_t unknown = ended - 1;
  static constexpr std::size_t most_bytes = 2 << 20;  // bounds the time that a switch takes
  static constexpr std::uint64_t tickets_for_each_limit_check = real_or_model(64, 2);
  static constexpr std::uint64_t tickets_for_each_timed_wait = 17;
  static constexpr int polls_for_each_clock_reading = real_or_model(16, 1);

  struct Counter {
    alignas(cache_line) Atomic<std::uint64_t> next{ended};      // with `ended`, it issues no ticket
    alignas(cache_line) Atomic<std::uint64_t> issued_until{0};  // `unknown` until it has ended
    Atomic<std::uint64_t> withdrawn{0};
    std::uint64_t first = 0;  // of this session
  };

  static constexpr std::size_t item_offset(std::size_t alignment) noexcept {
    return round_up(sizeof(Cell), alignment);
  }
  static std::size_t cell_size(const ItemType& item) noexcept {
    return round_up(item_offset(item.alignment) + item.size,
                    std::max(item.alignment, alignof(Cell)));
  }
  static void* offset(void* base, std::size_t bytes) noexcept {
    return static_cast<std::byte*>(base) + bytes;
  }

  Counter& counter(Side side) noexcept { return counters_[std::to_underlying(side)]; }

  Cell* cell_at(std::size_t index) const noexcept {
    return static_cast<Cell*>(offset(storage_.as<void>(), layout_.offset(index)));
  }
  Cell* cell_of(std::uint64_t ticket) const noexcept {
    return cell_at(static_cast<std::size_t>(ticket % cell_count()));
  }

  static bool is_ready(const Cell& cell, Side side, std::uint64_t ticket) noexcept {
    return cell.stamp.load(acquire) == 2 * ticket + (side == Side::pops ? 1 : 0);
  }

  void check_limit(Side side, std::uint64_t ticket) noexcept {
    if (ticket % tickets_for_each_limit_check != 0) return;
    if (!limit_.holds(side, ticket - counter(side).first, now())) stop_issuing();
  }

  // False if the cell was still not ready after the session had ended.
  [[gnu::noinline]] bool await_turn(const Cell& cell, Side side, std::uint64_t ticket,
                                    Condition& waits) noexcept {
    // Adding up every wait would make its total as contended as the counter.
    const bool is_sampled = ticket % tickets_for_each_timed_wait == 0;
    Nanos start = is_sampled ? now() : never;
    bool is_over = false;
    bool has_turn = false;
    for (int polls = 1; !has_turn && !is_over; ++polls) {
      relax();
      if (polls % polls_for_each_clock_reading == 0) {
        const Nanos time = now();
        start = std::min(start, time);
        is_over = time - start >= longest_spin || mode().phase() == Mode::tickets_ending;
        if (is_over) stop_issuing();
      }
      has_turn = is_ready(cell, side, ticket);
    }
    if (is_sampled) waits.add_blocked((now() - start) * Nanos{tickets_for_each_timed_wait});
    return has_turn;
  }

  // In this session. The items that it began with count as pushed.
  Totals finished() const noexcept {
    const std::uint64_t first = first_ticket_.load(relaxed);
    const std::size_t count = cell_count();
    std::uint64_t tickets_passed = 0;
    std::uint64_t filled = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint64_t stamp = cell_at(i)->stamp.load(acquire);
      tickets_passed += stamp / 2 - (first + i);
      filled += stamp % 2;
    }
    return {tickets_passed / count + filled, tickets_passed / count};
  }

  // Ticket t has cell t % cell_count_. A session's tickets start at first_ticket_, which has cell 0
  // and is above every earlier ticket. Only observers read these without a ticket or the locks.
  alignas(cache_line) Atomic<std::uint64_t> mode_{Mode::locks};
  Atomic<std::size_t> cell_count_{1};
  Atomic<std::uint64_t> first_ticket_{0};
  Atomic<std::uint64_t> first_popped_{0};  // the queue's count of pops as the session began
  SessionLimit limit_;

  const std::size_t most_cells_;
  const std::size_t item_offset_;
  const CellLayout layout_;
  const Storage storage_;
  std::size_t cells_made_ = 0;  // none until the first session, so their memory is not touched

  std::array<Counter, 2> counters_;
  alignas(cache_line) Condition holder_left_;  // its one waiter has both ends locked
};

}  // namespace penstock::detail
