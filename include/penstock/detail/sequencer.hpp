// A Connector's order: walks the positions, gives each item the next index, and keeps the epochs.
//
//   position  a place in the producers' order, filled or skipped; it runs on across epochs
//   number    a position less its epoch's first, which is what the public calls name a position
//   index     an item's place in the consumers' order; a skipped position gets none
//   slot      the memory that holds a position's item
//   lane      in round robin, the slots of one producer
//
// Consumer c takes every C-th index from an epoch's first plus c. After an epoch's last item, C
// indices are left out, so each consumer meets one that has no item, and asks why.
//
// There is no sequencing thread. A consumer that finds no item sequences all that are ready, under
// one lock that never covers a user's code. While a consumer sleeps, producers sequence instead, so
// it is woken only for an item of its own.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "../status.hpp"
#include "item_table.hpp"
#include "lock.hpp"
#include "position_counter.hpp"
#include "position_slots.hpp"
#include "storage.hpp"
#include "system.hpp"
#include "waiter.hpp"

namespace penstock::detail {

class Sequencer {
 public:
  static constexpr std::uint64_t none = std::numeric_limits<std::uint64_t>::max();

  enum class Numbering { undecided, by_connector, by_user };
  enum class Leaving { this_epoch, for_good };

  // What only the consumer's own thread writes.
  struct alignas(cache_line) Consumer {
    std::uint64_t index = 0;       // of its next item
    PositionSlot* slot = nullptr;  // where that was found
    Atomic<std::uint64_t> popped{0};
  };

  Sequencer(PositionSlots& slots, YieldStats& yields, std::size_t producers,
            std::size_t consumer_count, bool is_round_robin)
      : counter(slots, yields),
        consumers(consumer_count),
        items(yields, Fence::asymmetric),
        room(yields, Fence::asymmetric),
        epochs(yields, Fence::plain),
        slots_(slots),
        skips_(producers),
        producers_(producers),
        next_in_lane_(is_round_robin ? producers : 1),
        consumer_epochs_(consumer_count),
        table_(slots.count(), real_or_model<std::size_t>(2, 1) * slots.count() +
                                  real_or_model<std::size_t>(8, 0) * consumer_count),
        is_round_robin_(is_round_robin),
        lock_(yields, Fence::asymmetric) {
    reset();
  }

  /// Round robin: this producer has left all its unfilled positions below `position` empty.
  void skipped_until(std::size_t producer, std::uint64_t position) noexcept {
    skips_[producer].until.store(position, release);
  }

  /// Call after filling a position, or skipping one in round robin.
  [[gnu::always_inline]] void sequence_if_awaited() noexcept {
    if (items.has_waiters()) [[unlikely]]
      sequence_now();
  }

  [[gnu::noinline]] void sequence_now() noexcept {
    lock_.lock();
    sequence();
    unlock_and_wake();
  }

  /// Whether the consumer's next item is known to be there. It is then in `consumer.slot`.
  [[gnu::always_inline]] bool find_item(Consumer& consumer) const noexcept {
    const std::size_t slot = table_.find(consumer.index);
    if (slot == ItemTable::none) return false;
    consumer.slot = slots_.at(slot);
    return true;
  }

  /// Sequences. Ok if the next item is in `consumer.slot`. Else end_of_epoch, closed or, if it has
  /// to wait, empty.
  Status collect(Consumer& consumer) noexcept {
    lock_.lock();
    return collect_and_unlock(consumer);
  }

  /// The same, but says empty rather than wait for the lock.
  Status try_collect(Consumer& consumer) noexcept {
    if (find_item(consumer)) return Status::ok;
    return !lock_.is_held() && lock_.try_lock() ? collect_and_unlock(consumer) : Status::empty;
  }

  /// The producer has used no position from `end_position` on.
  void producer_done(std::size_t id, std::uint64_t end_position, Leaving leaving) noexcept {
    lock_.lock();
    Producer& producer = producers_[id];
    end_position_ = std::max(end_position_, end_position);
    if (leaving == Leaving::for_good) {
      producer.is_closed = true;
      ++closed_count_;
    } else {
      was_end_epoch_called_ = true;
    }
    if (!std::exchange(producer.is_done, true)) ++done_count_;
    while (done_count_ == producers_.size() && !is_finished_) end_epoch();
    sequence();
    finish_if_deadlocked();
    unlock_and_wake();
  }

  /// A producer is about to wait without limit for room for `position`, or (`none`) has waited.
  void producer_awaits(std::size_t id, std::uint64_t position) noexcept {
    lock_.lock();
    producers_[id].awaited = position;
    sequence();
    finish_if_deadlocked();
    unlock_and_wake();
  }

  /// On demand: whether this epoch's positions are numbered so. Its first claim decides.
  bool is_numbered(Numbering wanted) noexcept {
    Numbering found = numbering_.load(relaxed);
    if (found == Numbering::undecided && numbering_.compare_exchange_strong(found, wanted, relaxed))
      return true;
    return found == wanted;
  }

  /// The epoch that producers fill. base() is its first position, until they have all ended it.
  std::uint64_t epoch() const noexcept { return epoch_.load(acquire); }
  std::uint64_t base() const noexcept { return base_; }

  /// Whether consumers are close enough for the end of this epoch to be recorded.
  bool may_end_epoch() const noexcept {
    return epoch() - epochs_consumed_.load(relaxed) < epoch_ends_.size();
  }

  std::uint64_t progress() const noexcept { return progress_.load(relaxed); }

  bool has_gap() const noexcept { return gap_.load(relaxed) != none; }

  void throw_if_gap() const {
    if (!has_gap()) return;
    throw std::logic_error("penstock: position " + std::to_string(gap_.load(relaxed)) +
                           " was never claimed, though later ones were");
  }

  void reset() noexcept {
    reconstruct(consumers);
    reconstruct(skips_);
    reconstruct(producers_);
    reconstruct(next_in_lane_);
    reconstruct(consumer_epochs_);
    table_.reset();
    next_ = {.index = table_.first_index()};
    for (Consumer& consumer : consumers) consumer.index = next_.index + id_of(consumer);
    progress_.store(0, relaxed);
    epochs_sequenced_ = 0;
    base_ = 0;
    end_position_ = 0;
    done_count_ = 0;
    closed_count_ = 0;
    was_end_epoch_called_ = false;
    is_finished_ = false;
    is_all_sequenced_ = false;
    epoch_.store(0, relaxed);
    epochs_consumed_.store(0, relaxed);
    gap_.store(none, relaxed);
    numbering_.store(Numbering::undecided, relaxed);
    counter.restart_at(0);
    for (Condition* condition : {&items, &room, &epochs}) condition->reset_blocked();
  }

  PositionCounter counter;  // on demand, for claim()
  alignas(cache_line) Array<Consumer> consumers;
  alignas(cache_line) Condition items;   // keyed by index: collect() has an answer
  alignas(cache_line) Condition room;    // a slot fell vacant
  alignas(cache_line) Condition epochs;  // epoch(), may_end_epoch() or has_gap() changed

 private:
  struct alignas(cache_line) Skips {
    Atomic<std::uint64_t> until{0};
  };

  struct Producer {
    std::uint64_t awaited = none;
    bool is_done = false;  // with this epoch
    bool is_closed = false;
  };

  struct EpochEnd {
    std::uint64_t position;
    std::uint64_t index;  // once the epoch is sequenced
  };

  // Where sequencing goes on.
  struct Next {
    std::uint64_t position = 0;
    std::size_t lane = 0;
    std::uint64_t index = 0;
  };

  // Conditions to notify once unlocked.
  struct Wakes {
    bool items = false, room = false, epochs = false;
  };

  template <class T>
  static void reconstruct(Array<T>& objects) noexcept {
    for (T& object : objects) {
      std::destroy_at(&object);
      std::construct_at(&object);
    }
  }

  std::size_t id_of(const Consumer& consumer) const noexcept {
    return static_cast<std::size_t>(&consumer - consumers.begin());
  }

  void sequence() noexcept {
    for (; epochs_sequenced_ != epoch_.load(relaxed); ++epochs_sequenced_) {
      EpochEnd& end = end_of(epochs_sequenced_);
      if (!sequence_until(end.position)) return;
      end.index = next_.index;
      next_.index += consumers.size();
      wakes_.items = true;
    }
    if (is_all_sequenced_ || !sequence_until(is_finished_ ? base_ : none)) return;
    is_all_sequenced_ = true;
    wakes_.items = true;
  }

  // False if it stopped at a position that is still to be filled.
  bool sequence_until(std::uint64_t end) noexcept {
    const std::size_t lanes = next_in_lane_.size();
    const std::size_t lane_length = is_round_robin_ ? slots_.lane_length() : slots_.count();
    Next next = next_;
    for (; next.position != end; ++next.position) {
      std::size_t& in_lane = next_in_lane_[next.lane];
      const std::size_t slot = next.lane * lane_length + in_lane;
      const Mark mark = classify_and_free_skip(slots_.at(slot), next);
      if (mark == Mark::vacant) break;
      if (mark == Mark::filled) {
        table_.add(next.index, slot);
        ++next.index;
      }
      if (mark == Mark::filled || !is_round_robin_) step(in_lane, lane_length);
      step(next.lane, lanes);
    }
    if (next.position != next_.position) {
      items.policy().record_run(static_cast<std::size_t>(next.position - next_.position),
                                slots_.count());
      progress_.store(next.position, relaxed);
      wakes_.items |= next.index != next_.index;
      next_ = next;
    }
    return next.position == end;
  }

  static void step(std::size_t& index, std::size_t count) noexcept {
    index = index + 1 == count ? 0 : index + 1;
  }

  // The position's state, where vacant means not yet decided. On demand, it frees a skipped slot.
  Mark classify_and_free_skip(PositionSlot* slot, const Next& next) noexcept {
    const std::uint64_t filled = stamp_of(next.position, Mark::filled);
    const std::uint64_t stamp = slot->stamp.load(acquire);
    if (stamp == filled) [[likely]]
      return Mark::filled;
    if (is_round_robin_) {
      if (next.position < base_ || producers_[next.lane].is_done) return Mark::skipped;
      // Pairs with the release in skipped_until(): it may have been filled before that later skip.
      if (next.position >= skips_[next.lane].until.load(acquire)) return Mark::vacant;
      return slot->stamp.load(relaxed) == filled ? Mark::filled : Mark::skipped;
    }
    if (stamp != stamp_of(next.position, Mark::skipped))
      return next.position < base_ ? Mark::skipped : Mark::vacant;
    slots_.vacate(slot);
    wakes_.room = true;
    return Mark::skipped;
  }

  Status collect_and_unlock(Consumer& consumer) noexcept {
    sequence();
    const Status status = answer(consumer);
    unlock_and_wake();
    return status;
  }

  Status answer(Consumer& consumer) noexcept {
    std::uint64_t& epoch = consumer_epochs_[id_of(consumer)];
    const bool epoch_is_sequenced = epoch != epochs_sequenced_;
    const std::uint64_t end = epoch_is_sequenced ? end_of(epoch).index : next_.index;
    if (consumer.index < end) {
      consumer.slot = slots_.at(table_.slot_of(consumer.index));
      return Status::ok;
    }
    if (!epoch_is_sequenced) return is_all_sequenced_ ? Status::closed : Status::empty;
    consumer.index = end + consumers.size() + id_of(consumer);
    ++epoch;
    const std::uint64_t slowest = std::ranges::min(consumer_epochs_);
    const std::uint64_t before = epochs_consumed_.exchange(slowest, relaxed);
    if (before != slowest) wakes_.epochs = true;
    return Status::end_of_epoch;
  }

  void unlock_and_wake() noexcept {
    const Wakes wakes = std::exchange(wakes_, {});
    const std::uint64_t answered = is_all_sequenced_ ? none : next_.index;
    lock_.unlock();
    if (wakes.items && items.has_waiters())
      items.wake(WaitList::all, [answered](std::uint64_t index) { return index < answered; });
    if (wakes.room) room.notify(WaitList::all);
    if (wakes.epochs) epochs.notify(WaitList::all);
  }

  EpochEnd& end_of(std::uint64_t epoch) noexcept {
    return epoch_ends_[static_cast<std::size_t>(epoch % epoch_ends_.size())];
  }

  bool is_unclaimed(std::uint64_t position) const noexcept {
    return slots_.home_of(position)->stamp.load(relaxed) <= stamp_of(position, Mark::vacant);
  }

  bool may_have_gap() const noexcept { return numbering_.load(relaxed) == Numbering::by_user; }

  // Every producer is done with the epoch. If all closed and none called end_epoch, it is the last.
  void end_epoch() noexcept {
    if (may_have_gap()) {
      for (std::uint64_t position = std::max(next_.position, base_); position < end_position_;
           ++position) {
        if (is_unclaimed(position)) return finish_at_gap(position);
      }
    }
    // In lanes, each epoch starts at the first producer.
    const std::uint64_t lap = producers_.size();
    if (is_round_robin_)
      end_position_ = std::max(end_position_, (next_.position + lap - 1) / lap * lap);
    base_ = end_position_;
    if (!std::exchange(was_end_epoch_called_, false)) {
      is_finished_ = true;
      return;
    }
    for (Producer& producer : producers_) producer.is_done = producer.is_closed;
    done_count_ = closed_count_;
    counter.restart_at(base_);
    numbering_.store(Numbering::undecided, relaxed);
    const std::uint64_t epoch = epoch_.load(relaxed);
    end_of(epoch).position = base_;
    // Pairs with the acquire in epoch(): a producer that goes on sees the new base and counter.
    epoch_.store(epoch + 1, release);
    wakes_.epochs = true;
  }

  // What was accepted is still sequenced. Then everyone gets the error in place of an end.
  void finish_at_gap(std::uint64_t position) noexcept {
    gap_.store(position - base_, relaxed);
    base_ = end_position_;
    is_finished_ = true;
    wakes_.room = true;
    wakes_.epochs = true;
  }

  // A gap in a long stream would keep the epoch from ending: the producers run out of room first.
  void finish_if_deadlocked() noexcept {
    if (is_finished_ || !may_have_gap() || !is_unclaimed(next_.position)) return;
    const std::uint64_t window_end = next_.position + slots_.count();
    for (const Producer& producer : producers_) {
      if (!producer.is_done && (producer.awaited == none || producer.awaited < window_end)) return;
    }
    for (std::uint64_t position = next_.position; position < window_end; ++position) {
      if (!is_unclaimed(position)) end_position_ = position + 1;
    }
    if (end_position_ <= next_.position) return;
    finish_at_gap(next_.position);
    sequence();
  }

  alignas(cache_line) PositionSlots& slots_;
  Array<Skips> skips_;

  // The elements of these, and all that follows, are written under `lock_`.
  Array<Producer> producers_;
  Array<std::size_t> next_in_lane_;  // on demand, all slots are one lane
  Array<std::uint64_t> consumer_epochs_;
  ItemTable table_;
  const bool is_round_robin_;

  // Epochs: epochs_consumed_ <= each of consumer_epochs_ <= epochs_sequenced_ <= epoch_.
  Atomic<std::uint64_t> epoch_{0};
  Atomic<std::uint64_t> epochs_consumed_{0};
  Atomic<std::uint64_t> gap_{none};  // the missing number, within its epoch
  Atomic<Numbering> numbering_{Numbering::undecided};

  // Each position before next_.position is empty, or its item has an index before next_.index.
  alignas(cache_line) Next next_;
  AdvisoryAtomic<std::uint64_t> progress_{0};  // next_.position, for reading without the lock
  std::uint64_t epochs_sequenced_ = 0;
  std::uint64_t base_ = 0;             // each position before it is filled, or will stay empty
  bool is_finished_ = false;           // there is no position from base_ on
  bool is_all_sequenced_ = false;      // and next_.position has reached it
  bool was_end_epoch_called_ = false;  // a producer has called end_epoch in epoch_
  Wakes wakes_;
  Lock lock_;

  // Of epoch_'s producers: closed_count_ <= done_count_, and those done stayed below end_position_.
  std::uint64_t end_position_ = 0;
  std::size_t done_count_ = 0;
  std::size_t closed_count_ = 0;
  // The end of each epoch from epochs_consumed_ up to epoch_.
  std::array<EpochEnd, real_or_model(8, 1)> epoch_ends_{};
};

}  // namespace penstock::detail
