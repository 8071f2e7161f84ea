// Connector's algorithm, without its items: which position each producer fills, and when each side
// may go on. The Sequencer keeps the order.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>

#include "../status.hpp"
#include "../wait.hpp"
#include "lock.hpp"
#include "position_slots.hpp"
#include "sequencer.hpp"
#include "stop_state.hpp"
#include "storage.hpp"
#include "system.hpp"
#include "waiter.hpp"

namespace penstock::detail {

class ConnectorCore {
 public:
  enum class Phase { filling, between_epochs, closed };

  // All under its lock, which lets another thread close it without losing a push.
  struct alignas(cache_line) Producer {
    explicit Producer(YieldStats& yields) noexcept : lock(yields) {}

    PositionSlot* slot = nullptr;  // where its next item goes; null without a claim
    std::uint64_t position = 0;
    std::uint64_t base = 0;
    std::uint64_t end_position = 0;  // on demand: past its highest claim
    std::uint64_t epoch = 0;
    PositionSlots::Cursor lane;
    bool found_no_room = false;  // on demand, at its last claim
    Atomic<std::uint64_t> pushed{0};
    Atomic<Phase> phase{Phase::filling};
    OwnerLock lock;
  };
  using Consumer = Sequencer::Consumer;
  using Numbering = Sequencer::Numbering;

  // Held while a consumer moves an item out, so that stopping does not destroy that item too.
  struct alignas(cache_line) ConsumerLock : OwnerLock {
    explicit ConsumerLock(YieldStats& yields) noexcept : OwnerLock(yields) {}
  };
  using Guard = std::unique_lock<OwnerLock>;

  ConnectorCore(std::size_t producers, std::size_t consumers, std::size_t capacity,
                bool is_round_robin, std::size_t item_size, std::size_t item_alignment)
      : yields_(this),
        is_round_robin_(is_round_robin),
        slots_(checked_positive(producers, "the number of producers"),
               checked_positive(capacity, "a connector's capacity"), item_size, item_alignment),
        producers_(producers, yields_),
        sequencer_(slots_, yields_, producers,
                   checked_positive(consumers, "the number of consumers"), is_round_robin),
        consumer_locks_(consumers, yields_) {
    reset_producers();
  }
  ConnectorCore(const ConnectorCore&) = delete;
  ConnectorCore& operator=(const ConnectorCore&) = delete;
  ~ConnectorCore() { const std::lock_guard let_close_finish(closing_); }

  Producer& producer(std::size_t id) const {
    return producers_[in_range(id, producers(), "producer")];
  }
  Consumer& consumer(std::size_t id) const {
    return sequencer_.consumers[in_range(id, consumers(), "consumer")];
  }

  OwnerLock& consumer_lock(std::size_t id) const noexcept { return consumer_locks_[id]; }

  /// On ok, `self` is still locked and its slot is vacant.
  [[gnu::always_inline]] Status await_slot(Producer& self, Guard& guard, Wait&& wait) {
    if (is_filling(self) && has_slot(self)) [[likely]]
      return Status::ok;
    return await_slot_slowly(self, guard, std::move(wait));
  }

  /// The item is in the slot.
  [[gnu::always_inline]] void fill(Producer& self, Guard& guard) noexcept {
    self.pushed.store(self.pushed.load(relaxed) + 1, relaxed);
    self.slot->stamp.store(stamp_of(self.position, Mark::filled), release);
    self.slot = nullptr;
    if (is_round_robin_) {
      self.lane.step();
      self.slot = self.lane.get();
      self.position += producers();
    }
    guard.release()->unlock();
    sequencer_.sequence_if_awaited();
  }

  [[gnu::always_inline]] Result<std::uint64_t> claim(Producer& self, Wait&& wait) {
    Guard guard(self.lock);
    if (!is_filling(self) || !(is_round_robin_ || try_claim(self))) {
      if (const Status status = claim_slowly(self, guard, std::move(wait)); status != Status::ok)
        return status;
    }
    return Result<std::uint64_t>(std::in_place, self.position - self.base);
  }

  Status claim_at(Producer& self, std::uint64_t number, Wait wait) {
    if (is_round_robin_) throw std::logic_error("penstock: claim_at needs Deal::on_demand");
    if (number >= last_position) throw_no_such("position", number, last_position);
    Guard guard(self.lock);
    wait = wait.started();
    for (;;) {
      if (const Status status = await_epoch(self, guard, wait); status != Status::ok) return status;
      if (!sequencer_.is_numbered(Numbering::by_user)) throw_mixed_claims();
      const std::uint64_t position = self.base + number;
      if (self.slot != nullptr) {
        if (self.position == position) return Status::ok;
        throw misuse(self.position - self.base,
                     "must be filled or skipped before another is claimed");
      }
      PositionSlot* const slot = slots_.home_of(position);
      const std::uint64_t vacant = stamp_of(position, Mark::vacant);
      std::uint64_t stamp = vacant;
      if (slot->stamp.compare_exchange_strong(stamp, stamp_of(position, Mark::claimed), acquire)) {
        hold(self, slot, position);
        return Status::ok;
      }
      if (stamp > vacant) throw misuse(number, "was claimed twice");

      // Only a wait without a deadline counts towards finding a missing number. One with a stop
      // token counts too, since that token may never be stopped.
      const bool has_no_deadline = !wait.is_timed() && !stop_requested(wait.token());
      sequencer_.producer_awaits(id_of(self), has_no_deadline ? position : Sequencer::none);
      const Status status = block(self, guard, sequencer_.room, key_of(slot), wait,
                                  [&] { return slot->stamp.load(relaxed) >= vacant; });
      if (has_no_deadline) sequencer_.producer_awaits(id_of(self), Sequencer::none);
      if (status != Status::ok) return status;
    }
  }

  Status skip(Producer& self, Wait wait) {
    Guard guard(self.lock);
    require_claim(self);
    if (const Status status = await_epoch(self, guard, wait); status != Status::ok) return status;
    if (is_round_robin_) {
      self.position += producers();
      sequencer_.skipped_until(id_of(self), self.position);
    } else {
      drop_claim(self);
    }
    guard.unlock();
    // On demand a skip holds its slot until it is sequenced. No consumer may come to do that.
    if (is_round_robin_) {
      sequencer_.sequence_if_awaited();
    } else {
      sequencer_.sequence_now();
    }
    return Status::ok;
  }

  Status end_epoch(Producer& self, Wait wait) {
    Guard guard(self.lock);
    wait = wait.started();
    Status status = await_epoch(self, guard, wait);
    while (status == Status::ok && !sequencer_.may_end_epoch()) {
      status = block(self, guard, sequencer_.epochs, 0, wait,
                     [this] { return sequencer_.may_end_epoch(); });
      if (status == Status::ok) status = await_epoch(self, guard, wait);
    }
    if (status != Status::ok) return status;
    mark_done(self, Phase::between_epochs);
    sequencer_.throw_if_gap();
    return Status::ok;
  }

  void close(std::span<Producer> some) noexcept {
    const std::lock_guard closing(closing_);
    for (Producer& self : some) {
      const GuestGuard guard(self.lock);
      if (self.phase.load(relaxed) != Phase::closed) mark_done(self, Phase::closed);
    }
    wake_producers();
  }

  void close_all() noexcept { close(producers_); }

  /// On ok, `self.slot` holds its next item.
  [[gnu::always_inline]] Status await_item(Consumer& self, Blocking blocking, Wait&& wait) {
    if (sequencer_.find_item(self) && !stop_.is_stopped()) [[likely]]
      return Status::ok;
    return await_item_slowly(self, blocking, std::move(wait));
  }

  Blocker blocker_of(const Consumer& self) noexcept { return {&sequencer_.items, self.index}; }

  /// The item is gone from the slot.
  [[gnu::always_inline]] void vacate(Consumer& self) noexcept {
    PositionSlot* const slot = self.slot;
    self.index += consumers();
    // Pairs with the acquire in stats(): an item is never counted out before it is counted in.
    self.popped.store(self.popped.load(relaxed) + 1, release);
    slots_.vacate(slot);
    if (sequencer_.room.has_waiters()) [[unlikely]]
      wake_for(slot);
  }

  /// False if it was stopped already.
  bool stop(std::exception_ptr error) noexcept {
    const bool is_first = stop_.stop(std::move(error));
    wake_producers();
    sequencer_.items.notify(WaitList::all);
    return is_first;
  }

  /// After stop(): waits for the calls that are using an item. No later call uses one.
  void quiesce() noexcept {
    for (Producer& self : producers_) detail::quiesce(self.lock);
    for (ConsumerLock& lock : consumer_locks_) detail::quiesce(lock);
  }

  bool is_stopped() const noexcept { return stop_.is_stopped(); }
  Status check() const { return stop_.check(); }

  void reset() noexcept {
    slots_.reset();
    reset_producers();
    sequencer_.reset();
    stop_.reset();
  }

  const PositionSlots& slots() const noexcept { return slots_; }
  bool is_round_robin() const noexcept { return is_round_robin_; }
  std::size_t producers() const noexcept { return producers_.size(); }
  std::size_t consumers() const noexcept { return sequencer_.consumers.size(); }

  bool is_closed() const noexcept {
    return std::all_of(producers_.begin(), producers_.end(), [](const Producer& one) {
      return one.phase.load(relaxed) == Phase::closed;
    });
  }

  /// Nothing is sequenced while the consumers yield, so the first producer's pushes stand for all.
  std::uint64_t progress() const noexcept {
    return sequencer_.progress() + producers_[0].pushed.load(relaxed) * producers();
  }

  Stats stats() const noexcept {
    std::uint64_t popped = 0;
    std::uint64_t pushed = 0;
    for (const Consumer& one : sequencer_.consumers) popped += one.popped.load(acquire);
    for (const Producer& one : producers_) pushed += one.pushed.load(relaxed);
    return {pushed, popped, sequencer_.room.blocked() + sequencer_.epochs.blocked(),
            sequencer_.items.blocked()};
  }

 private:
  static constexpr std::uint64_t any_slot = 0;  // the key of a wait in claim()

  static std::uint64_t key_of(const PositionSlot* slot) noexcept {
    return reinterpret_cast<std::uintptr_t>(slot);
  }

  static std::logic_error misuse(std::uint64_t number, const char* what) {
    return std::logic_error("penstock: position " + std::to_string(number) + " " + what);
  }

  [[noreturn]] static void throw_mixed_claims() {
    throw std::logic_error("penstock: an epoch uses claim or claim_at, not both");
  }

  std::size_t id_of(const Producer& self) const noexcept {
    return static_cast<std::size_t>(&self - producers_.begin());
  }

  bool is_filling(const Producer& self) const noexcept {
    return self.phase.load(relaxed) == Phase::filling && !stop_.is_stopped();
  }

  bool has_slot(const Producer& self) const noexcept {
    return is_round_robin_ ? mark_of(self.slot->stamp.load(acquire)) == Mark::vacant
                           : self.slot != nullptr;
  }

  void require_claim(const Producer& self) const {
    if (self.slot != nullptr || self.phase.load(relaxed) == Phase::closed || stop_.is_stopped())
      return;
    throw std::logic_error("penstock: with Deal::on_demand, claim before each push or skip");
  }

  static void hold(Producer& self, PositionSlot* slot, std::uint64_t position) noexcept {
    self.slot = slot;
    self.position = position;
    self.end_position = std::max(self.end_position, position + 1);
  }

  static void drop_claim(Producer& self) noexcept {
    if (self.slot == nullptr) return;
    // Pairs with the acquire in Sequencer::classify_and_free_skip(): the slot's next filler follows
    // its last reader.
    std::exchange(self.slot, nullptr)->stamp.store(stamp_of(self.position, Mark::skipped), release);
  }

  // False if the counter had none.
  bool hold_if_any(Producer& self, std::uint64_t position) noexcept {
    if (position == PositionCounter::none) return false;
    hold(self, slots_.home_of(position), position);
    return true;
  }

  [[gnu::always_inline]] bool try_claim(Producer& self) noexcept {
    if (self.slot != nullptr) return false;
    // A take_known() that fails still counts down. After one failure, claims take the slow path,
    // which looks first, so that retries cannot make the counter underflow.
    if (self.found_no_room || !sequencer_.is_numbered(Numbering::by_connector)) return false;
    return hold_if_any(self, sequencer_.counter.take_known());
  }

  [[gnu::noinline]] Status claim_slowly(Producer& self, Guard& guard, Wait wait) {
    wait = wait.started();
    const auto has_room = [this] { return sequencer_.counter.has_room(); };
    for (;;) {
      if (const Status status = await_epoch(self, guard, wait); status != Status::ok) return status;
      if (is_round_robin_) return Status::ok;
      if (!sequencer_.is_numbered(Numbering::by_connector)) throw_mixed_claims();
      if (self.slot == nullptr) hold_if_any(self, sequencer_.counter.take());
      self.found_no_room = self.slot == nullptr;
      if (!self.found_no_room) break;
      const Status status = block(self, guard, sequencer_.room, any_slot, wait, has_room);
      if (status != Status::ok) return status;
    }
    // Consumers vacate out of order, so one wake-up may stand for several slots. Pass it on.
    if (sequencer_.room.has_waiters() && has_room()) sequencer_.room.wake(1);
    return Status::ok;
  }

  [[gnu::noinline]] Status await_slot_slowly(Producer& self, Guard& guard, Wait wait) {
    require_claim(self);
    wait = wait.started();
    for (;;) {
      Status status = await_epoch(self, guard, wait);
      if (status != Status::ok || has_slot(self)) return status;
      const PositionSlot* const slot = self.slot;
      status = block(self, guard, sequencer_.room, key_of(slot), wait,
                     [slot] { return mark_of(slot->stamp.load(relaxed)) == Mark::vacant; });
      if (status != Status::ok) return status;
    }
  }

  // Ok once `self` is filling the present epoch.
  Status await_epoch(Producer& self, Guard& guard, const Wait& wait) {
    for (;;) {
      if (stop_.is_stopped()) return stop_.check();
      const Phase phase = self.phase.load(relaxed);
      if (phase == Phase::closed) return Status::closed;
      sequencer_.throw_if_gap();
      if (phase == Phase::filling) return Status::ok;
      const std::uint64_t ended = self.epoch;
      if (sequencer_.epoch() != ended) {
        start_epoch(self, ended + 1, sequencer_.base());
        return Status::ok;
      }
      const Status status = block(self, guard, sequencer_.epochs, 0, wait,
                                  [&] { return sequencer_.epoch() != ended; });
      if (status != Status::ok) return status;
    }
  }

  // Waits unlocked until `ready`, or until await_epoch() has something else to say.
  Status block(Producer& self, Guard& guard, Condition& condition, std::uint64_t key,
               const Wait& wait, FunctionRef<bool()> ready) {
    guard.unlock();
    const Status status = Waiter(condition, wait, key).until([&] {
      return ready() || stop_.is_stopped() || self.phase.load(relaxed) == Phase::closed ||
             sequencer_.has_gap();
    });
    guard.lock();
    return status;
  }

  void start_epoch(Producer& self, std::uint64_t epoch, std::uint64_t base) noexcept {
    self.epoch = epoch;
    self.base = base;
    self.position = base + id_of(self);
    self.phase.store(Phase::filling, relaxed);
  }

  void mark_done(Producer& self, Phase phase) noexcept {
    if (!is_round_robin_) drop_claim(self);
    self.phase.store(phase, relaxed);
    sequencer_.producer_done(
        id_of(self), is_round_robin_ ? self.position - id_of(self) : self.end_position,
        phase == Phase::closed ? Sequencer::Leaving::for_good : Sequencer::Leaving::this_epoch);
  }

  [[gnu::noinline]] Status await_item_slowly(Consumer& self, Blocking blocking, Wait wait) {
    if (stop_.is_stopped()) return stop_.check();
    Status status = sequencer_.try_collect(self);
    // A call that is to give up at once must know that there is nothing.
    const bool may_give_up =
        blocking == Blocking::no || wait.is_timed() || stop_requested(wait.token());
    if (status == Status::empty && may_give_up) status = sequencer_.collect(self);
    if (status == Status::empty && blocking == Blocking::yes) {
      // A look may consume an end_of_epoch, so its answer is kept in `status`.
      const auto seems_ready = [&] {
        if (stop_.is_stopped()) return true;
        status = sequencer_.try_collect(self);
        return status != Status::empty;
      };
      const auto ready = [&] {
        if (stop_.is_stopped()) return true;
        status = sequencer_.collect(self);
        return status != Status::empty;
      };
      if (const Status waited =
              Waiter(sequencer_.items, wait, self.index).until(seems_ready, ready);
          waited != Status::ok) {
        return waited;
      }
      if (stop_.is_stopped()) return stop_.check();
    }
    if (status == Status::closed) sequencer_.throw_if_gap();
    return status;
  }

  // Wakes whoever needs this very slot, and one of those who would take any.
  [[gnu::noinline]] void wake_for(const PositionSlot* slot) noexcept {
    int claimants = 0;
    sequencer_.room.wake(WaitList::all, [&](std::uint64_t key) {
      if (key != any_slot) return key == key_of(slot);
      ++claimants;
      return claimants == 1;
    });
  }

  void wake_producers() noexcept {
    sequencer_.room.notify(WaitList::all);
    sequencer_.epochs.notify(WaitList::all);
  }

  void reset_producers() noexcept {
    for (Producer& self : producers_) {
      start_epoch(self, 0, 0);
      self.end_position = 0;
      self.found_no_room = false;
      self.lane = slots_.lane(id_of(self));
      self.slot = is_round_robin_ ? self.lane.get() : nullptr;
      self.pushed.store(0, relaxed);
    }
  }

  alignas(cache_line) YieldStats yields_;
  alignas(cache_line) const bool is_round_robin_;
  StopState stop_;
  PositionSlots slots_;
  Array<Producer> producers_;
  Sequencer sequencer_;
  Array<ConsumerLock> consumer_locks_;
  Mutex closing_;  // held for the whole of close(), so that the destructor can wait for it
};

}  // namespace penstock::detail
