// Connector's algorithm, without its items: which position each producer fills, and when each side
// may go on. The Dealer keeps the order.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>

#include "../status.hpp"
#include "../wait.hpp"
#include "dealer.hpp"
#include "guard.hpp"
#include "position_slots.hpp"
#include "stop_state.hpp"
#include "storage.hpp"
#include "system.hpp"
#include "waiter.hpp"

namespace penstock::detail {

class Rota {
 public:
  enum class Phase { filling, between_epochs, closed };

  // All under its guard, which lets another thread close it without losing a push.
  struct alignas(cache_line) Producer {
    explicit Producer(Crowd& crowd) noexcept : guard(crowd, Fence::asymmetric) {}

    PositionSlot* slot = nullptr;  // where its next item goes; null without a claim
    std::uint64_t position = 0;
    std::uint64_t base = 0;
    std::uint64_t extent = 0;  // on demand: past its highest claim
    std::uint64_t epoch = 0;
    PositionSlots::Cursor lane;
    Atomic<std::uint64_t> pushed{0};
    Atomic<Phase> phase{Phase::filling};
    OwnedGuard guard;
  };
  using Consumer = Dealer::Consumer;

  // Held while a consumer moves an item out, so that stopping does not destroy that item too.
  struct alignas(cache_line) ConsumerGuard : OwnedGuard {
    explicit ConsumerGuard(Crowd& crowd) noexcept : OwnedGuard(crowd, Fence::asymmetric) {}
  };
  using Lock = std::unique_lock<OwnedGuard>;

  Rota(std::size_t producers, std::size_t consumers, std::size_t capacity, bool in_lanes,
       std::size_t item_size, std::size_t item_alignment)
      : crowd_(this),
        in_lanes_(in_lanes),
        slots_(positive(producers, "the number of producers"),
               positive(capacity, "a connector's capacity"), item_size, item_alignment),
        producers_(producers, crowd_),
        dealer_(slots_, crowd_, producers, positive(consumers, "the number of consumers"),
                in_lanes),
        consumer_guards_(consumers, crowd_) {
    reset_producers();
  }

  Producer& producer(std::size_t id) const {
    return producers_[in_range(id, producers(), "producer")];
  }
  Consumer& consumer(std::size_t id) const {
    return dealer_.consumers[in_range(id, consumers(), "consumer")];
  }

  OwnedGuard& consumer_guard(std::size_t id) const noexcept { return consumer_guards_[id]; }

  /// On ok, `self` is still locked and its slot is vacant.
  [[gnu::always_inline]] Status await_slot(Producer& self, Lock& lock, Wait&& wait) {
    if (is_filling(self) && has_slot(self)) [[likely]]
      return Status::ok;
    return await_slot_slowly(self, lock, std::move(wait));
  }

  /// The item is in the slot.
  [[gnu::always_inline]] void fill(Producer& self, Lock& lock) noexcept {
    self.pushed.store(self.pushed.load(relaxed) + 1, relaxed);
    self.slot->stamp.store(stamp_of(self.position, Mark::filled), release);
    self.slot = nullptr;
    if (in_lanes_) {
      self.lane.step();
      self.slot = self.lane.get();
      self.position += producers();
    }
    lock.release()->unlock();
    dealer_.offer();
  }

  [[gnu::always_inline]] Result<std::uint64_t> claim(Producer& self, Wait&& wait) {
    Lock lock(self.guard);
    if (!is_filling(self) || !(in_lanes_ || (self.slot == nullptr && try_claim(self)))) {
      if (const Status status = claim_slowly(self, lock, std::move(wait)); status != Status::ok)
        return status;
    }
    return Result<std::uint64_t>(std::in_place, self.position - self.base);
  }

  Status claim_at(Producer& self, std::uint64_t number, Wait wait) {
    if (in_lanes_) throw std::logic_error("penstock: claim_at needs Deal::on_demand");
    if (number >= last_position) throw_no_such("position", number, last_position);
    Lock lock(self.guard);
    wait = wait.started();
    for (;;) {
      if (const Status status = await_epoch(self, lock, wait); status != Status::ok) return status;
      if (!agrees(Dealer::Numbering::by_user)) throw_mixed_claims();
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

      // A stop token is there for shutting down, so it does not excuse a missing number.
      const bool for_ever = !wait.is_timed() && !stop_requested(wait.token());
      dealer_.producer_wants(id_of(self), for_ever ? position : Dealer::none);
      const Status status = block(self, lock, dealer_.room, key_of(slot), wait,
                                  [&] { return slot->stamp.load(relaxed) >= vacant; });
      if (for_ever) dealer_.producer_wants(id_of(self), Dealer::none);
      if (status != Status::ok) return status;
    }
  }

  Status skip(Producer& self, Wait wait) {
    Lock lock(self.guard);
    require_claim(self);
    if (const Status status = await_epoch(self, lock, wait); status != Status::ok) return status;
    if (in_lanes_) {
      self.position += producers();
      dealer_.skipped_to(id_of(self), self.position);
    } else {
      drop_claim(self);
    }
    lock.unlock();
    // On demand a skip holds a slot until it is dealt, which must not take a consumer.
    in_lanes_ ? dealer_.offer() : dealer_.deal_now();
    return Status::ok;
  }

  Status end_epoch(Producer& self, Wait wait) {
    Lock lock(self.guard);
    wait = wait.started();
    Status status = await_epoch(self, lock, wait);
    while (status == Status::ok && !dealer_.may_end_epoch()) {
      status =
          block(self, lock, dealer_.epochs, 0, wait, [this] { return dealer_.may_end_epoch(); });
      if (status == Status::ok) status = await_epoch(self, lock, wait);
    }
    if (status != Status::ok) return status;
    leave(self, Phase::between_epochs);
    dealer_.throw_if_gap();
    return Status::ok;
  }

  void close(Producer& self) noexcept {
    {
      const GuestLock lock(self.guard);
      if (self.phase.load(relaxed) == Phase::closed) return;
      leave(self, Phase::closed);
    }
    wake_producers();
  }

  void close_all() noexcept {
    for (Producer& self : producers_) close(self);
  }

  /// On ok, `self.hand` holds its next item.
  [[gnu::always_inline]] Status await_item(Consumer& self, Wait&& wait) {
    if (self.holds_item() && !stop_.is_stopped()) [[likely]]
      return Status::ok;
    return await_item_slowly(self, std::move(wait));
  }

  /// The item is gone from the slot.
  [[gnu::always_inline]] void vacate(Consumer& self) noexcept {
    PositionSlot* const slot = std::exchange(self.hand, self.hand->next);
    // Pairs with the acquire in stats(): an item is never counted out before it is counted in.
    self.popped.store(self.popped.load(relaxed) + 1, release);
    slots_.vacate(slot);
    if (dealer_.room.any()) [[unlikely]]
      wake_for(slot);
  }

  /// False if it was stopped already.
  bool stop(std::exception_ptr error) noexcept {
    const bool is_first = stop_.stop(std::move(error));
    wake_producers();
    dealer_.news.notify(Sleepers::all);
    return is_first;
  }

  /// After stop(): waits for the calls that are using an item. No later call uses one.
  void quiesce() noexcept {
    for (Producer& self : producers_) detail::quiesce(self.guard);
    for (ConsumerGuard& guard : consumer_guards_) detail::quiesce(guard);
  }

  bool is_stopped() const noexcept { return stop_.is_stopped(); }
  Status check() const { return stop_.check(); }

  void reset() noexcept {
    slots_.reset();
    reset_producers();
    dealer_.reset();
    stop_.reset();
  }

  const PositionSlots& slots() const noexcept { return slots_; }
  std::size_t producers() const noexcept { return producers_.size(); }
  std::size_t consumers() const noexcept { return dealer_.consumers.size(); }

  bool is_closed() const noexcept {
    return std::all_of(producers_.begin(), producers_.end(), [](const Producer& one) {
      return one.phase.load(relaxed) == Phase::closed;
    });
  }

  std::uint64_t progress() const noexcept { return dealer_.progress(); }

  Stats stats() const noexcept {
    std::uint64_t popped = 0;
    std::uint64_t pushed = 0;
    for (const Consumer& one : dealer_.consumers) popped += one.popped.load(acquire);
    for (const Producer& one : producers_) pushed += one.pushed.load(relaxed);
    return {pushed, popped, dealer_.room.blocked() + dealer_.epochs.blocked(),
            dealer_.news.blocked()};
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
    return in_lanes_ ? mark_of(self.slot->stamp.load(acquire)) == Mark::vacant
                     : self.slot != nullptr;
  }

  void require_claim(const Producer& self) const {
    if (self.slot != nullptr || self.phase.load(relaxed) == Phase::closed || stop_.is_stopped())
      return;
    throw std::logic_error("penstock: with Deal::on_demand, claim before each push or skip");
  }

  // The epoch's first claim decides who numbers its positions.
  bool agrees(Dealer::Numbering wanted) noexcept {
    Dealer::Numbering found = dealer_.claims.numbering.load(relaxed);
    return found == wanted ||
           (found == Dealer::Numbering::undecided &&
            (dealer_.claims.numbering.compare_exchange_strong(found, wanted, relaxed) ||
             found == wanted));
  }

  static void hold(Producer& self, PositionSlot* slot, std::uint64_t position) noexcept {
    self.slot = slot;
    self.position = position;
    self.extent = std::max(self.extent, position + 1);
  }

  static void drop_claim(Producer& self) noexcept {
    if (self.slot == nullptr) return;
    // Pairs with the acquire in Dealer::look(): the slot's next filler follows its last reader.
    std::exchange(self.slot, nullptr)->stamp.store(stamp_of(self.position, Mark::skipped), release);
  }

  bool may_claim(std::uint64_t position) const noexcept {
    // A later stamp means that `position` is out of date, and worth another try.
    return slots_.home_of(position)->stamp.load(acquire) >= stamp_of(position, Mark::vacant);
  }

  [[gnu::always_inline]] bool try_claim(Producer& self) noexcept {
    if (!agrees(Dealer::Numbering::by_connector)) return false;
    for (std::uint64_t position = dealer_.claims.next.load(relaxed); may_claim(position);) {
      if (dealer_.claims.next.compare_exchange_strong(position, position + 1, relaxed)) {
        hold(self, slots_.home_of(position), position);
        return true;
      }
    }
    return false;
  }

  [[gnu::noinline]] Status claim_slowly(Producer& self, Lock& lock, Wait wait) {
    wait = wait.started();
    const auto has_room = [this] { return may_claim(dealer_.claims.next.load(relaxed)); };
    for (;;) {
      if (const Status status = await_epoch(self, lock, wait); status != Status::ok) return status;
      if (in_lanes_) return Status::ok;
      if (!agrees(Dealer::Numbering::by_connector)) throw_mixed_claims();
      if (self.slot != nullptr || try_claim(self)) break;
      const Status status = block(self, lock, dealer_.room, any_slot, wait, has_room);
      if (status != Status::ok) return status;
    }
    // Consumers vacate out of order, so one wake-up may stand for several slots. Pass it on.
    if (has_room()) dealer_.room.notify(1);
    return Status::ok;
  }

  [[gnu::noinline]] Status await_slot_slowly(Producer& self, Lock& lock, Wait wait) {
    require_claim(self);
    wait = wait.started();
    for (;;) {
      Status status = await_epoch(self, lock, wait);
      if (status != Status::ok || has_slot(self)) return status;
      const PositionSlot* const slot = self.slot;
      status = block(self, lock, dealer_.room, key_of(slot), wait,
                     [slot] { return mark_of(slot->stamp.load(relaxed)) == Mark::vacant; });
      if (status != Status::ok) return status;
    }
  }

  // Ok once `self` is filling the present epoch.
  Status await_epoch(Producer& self, Lock& lock, const Wait& wait) {
    for (;;) {
      if (stop_.is_stopped()) return stop_.check();
      const Phase phase = self.phase.load(relaxed);
      if (phase == Phase::closed) return Status::closed;
      dealer_.throw_if_gap();
      if (phase == Phase::filling) return Status::ok;
      const std::uint64_t ended = self.epoch;
      if (dealer_.epoch() != ended) {
        start_epoch(self, ended + 1, dealer_.base());
        return Status::ok;
      }
      const Status status =
          block(self, lock, dealer_.epochs, 0, wait, [&] { return dealer_.epoch() != ended; });
      if (status != Status::ok) return status;
    }
  }

  // Waits unlocked until `ready`, or until await_epoch() has something else to say.
  Status block(Producer& self, Lock& lock, Condition& condition, std::uint64_t key,
               const Wait& wait, FunctionRef<bool()> ready) {
    lock.unlock();
    const Status status = Waiter(condition, wait, key).until([&] {
      return ready() || stop_.is_stopped() || self.phase.load(relaxed) == Phase::closed ||
             dealer_.has_gap();
    });
    lock.lock();
    return status;
  }

  void start_epoch(Producer& self, std::uint64_t epoch, std::uint64_t base) noexcept {
    self.epoch = epoch;
    self.base = base;
    self.position = base + id_of(self);
    self.phase.store(Phase::filling, relaxed);
  }

  void leave(Producer& self, Phase phase) noexcept {
    if (!in_lanes_) drop_claim(self);
    self.phase.store(phase, relaxed);
    dealer_.producer_done(id_of(self), in_lanes_ ? self.position - id_of(self) : self.extent,
                          phase == Phase::closed);
  }

  [[gnu::noinline]] Status await_item_slowly(Consumer& self, Wait wait) {
    if (stop_.is_stopped()) return stop_.check();
    Status status = dealer_.collect(self);
    if (status == Status::empty) {
      const auto id = static_cast<std::uint64_t>(&self - dealer_.consumers.begin());
      const auto glance = [&] {
        return stop_.is_stopped() || (status = dealer_.glance(self)) != Status::empty;
      };
      const auto ready = [&] {
        return stop_.is_stopped() || (status = dealer_.collect(self)) != Status::empty;
      };
      if (const Status waited = Waiter(dealer_.news, wait, id).until(glance, ready);
          waited != Status::ok) {
        return waited;
      }
      if (stop_.is_stopped()) return stop_.check();
    }
    if (status == Status::closed) dealer_.throw_if_gap();
    return status;
  }

  // Wakes whoever needs this very slot, and one of those who would take any.
  [[gnu::noinline]] void wake_for(const PositionSlot* slot) noexcept {
    bool one_claimant = true;
    dealer_.room.wake(Sleepers::all, [&](std::uint64_t key) {
      return key == any_slot ? std::exchange(one_claimant, false) : key == key_of(slot);
    });
  }

  void wake_producers() noexcept {
    dealer_.room.notify(Sleepers::all);
    dealer_.epochs.notify(Sleepers::all);
  }

  void reset_producers() noexcept {
    for (Producer& self : producers_) {
      start_epoch(self, 0, 0);
      self.extent = 0;
      self.lane = slots_.lane(id_of(self));
      self.slot = in_lanes_ ? self.lane.get() : nullptr;
      self.pushed.store(0, relaxed);
    }
  }

  alignas(cache_line) Crowd crowd_;
  alignas(cache_line) const bool in_lanes_;
  StopState stop_;
  PositionSlots slots_;
  Array<Producer> producers_;
  Dealer dealer_;
  Array<ConsumerGuard> consumer_guards_;
};

}  // namespace penstock::detail
