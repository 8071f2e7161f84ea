// Connector: P producers, C consumers, and an order that does not depend on timing.
//
// Order       Producers fill positions, counted from 0 in each epoch. Items leave in position
//             order, empty positions passed over, and the j-th item of an epoch goes to consumer
//             j % C. What came before a push is visible after the pop of its item.
// Threads     One thread at a time uses an id. Any thread may close, cancel, fail or observe.
//             reset() and the destructor need every other call to have returned, except that the
//             only consumer, once told closed, need not wait for close() to return. Consumers do
//             not wait for each other's pops, but one that stops popping stalls all in the end.
// Epochs      An epoch is over when every producer has ended it or closed. If any ended it, each
//             consumer gets end_of_epoch once, between that epoch's items and the next one's.
// close       A closed producer's calls return closed. Once all have closed, each consumer gets
//             what remains, then closed for good. Every push that returned ok is popped.
// cancel()    Every call that moves an item returns cancelled. It destroys the items inside, under
//             no lock.
// fail(e)     Like cancel(), but those calls rethrow e. The first cancel or fail wins; either
//             overrides close.
// Items       T need only be movable. A push that does not return ok leaves its argument
//             untouched. If T's constructor throws, the call changes nothing. Nothing is allocated
//             after construction.
#pragma once

#include "detail/language.hpp"  // first

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iterator>
#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>

#include "detail/connector_core.hpp"
#include "detail/pop_iterator.hpp"
#include "status.hpp"
#include "wait.hpp"

namespace penstock {

enum class Deal {
  round_robin,  ///< Producer p fills p, p + P, p + 2P, ... and claim() is optional.
  on_demand,    ///< Producers claim positions, so a slow item holds up one worker, not the others.
};

template <class T>
class Connector {
 public:
  using value_type = T;

  /// One consumer's items for one epoch. It never pops ahead, and throws Cancelled on cancelled.
  class Epoch {
   public:
    auto begin() noexcept { return detail::PopIterator<Epoch, T>(*this); }
    std::default_sentinel_t end() const noexcept { return {}; }

    /// Why the loop ended: end_of_epoch, closed or cancelled. Ok if it was left early.
    Status status() const noexcept { return status_; }

   private:
    friend Connector;
    friend detail::PopIterator<Epoch, T>;

    Epoch(Connector& connector, std::size_t id) noexcept : connector_(&connector), id_(id) {}

    Result<T> pop() { return connector_->take(id_, detail::Blocking::yes, {}, status_); }

    Connector* connector_;
    std::size_t id_;
    Status status_ = Status::ok;
  };

  /// `capacity` is the number of slots for each producer.
  Connector(std::size_t producers, std::size_t consumers, std::size_t capacity,
            Deal deal = Deal::round_robin)
      : core_(producers, consumers, capacity, deal == Deal::round_robin, sizeof(T), alignof(T)) {}

  Connector(const Connector&) = delete;
  Connector& operator=(const Connector&) = delete;
  ~Connector() {
    if (!core_.is_stopped()) destroy_items();
  }

  /// The position that this producer fills next: the same one until it is filled or skipped. With
  /// Deal::on_demand, it waits for room first.
  Result<std::uint64_t> claim(std::size_t producer, Wait wait = {}) {
    return core_.claim(core_.producer(producer), std::move(wait));
  }

  /// With Deal::on_demand: claims this position, waiting for room. Use it when the items already
  /// have an order, numbered from 0. An epoch uses this or claim(), not both.
  /// A number claimed twice is a std::logic_error. So is a missing one: consumers get the items
  /// that were pushed, then the error in place of the epoch's end.
  Status claim_at(std::size_t producer, std::uint64_t position, Wait wait = {}) {
    return core_.claim_at(core_.producer(producer), position, std::move(wait));
  }

  /// Fills this producer's position. With Deal::on_demand, not having claimed one is a
  /// std::logic_error.
  Status push(std::size_t producer, const T& item, Wait wait = {}) {
    return put(producer, item, std::move(wait));
  }
  Status push(std::size_t producer, T&& item, Wait wait = {}) {
    return put(producer, std::move(item), std::move(wait));
  }

  /// Leaves this producer's position empty.
  Status skip(std::size_t producer, Wait wait = {}) {
    return core_.skip(core_.producer(producer), std::move(wait));
  }

  /// Ends this producer's epoch. Its next call waits until the other producers have ended theirs.
  Status end_epoch(std::size_t producer, Wait wait = {}) {
    return core_.end_epoch(core_.producer(producer), std::move(wait));
  }

  Result<T> pop(std::size_t consumer, Wait wait = {}) {
    Status status = Status::ok;
    return take(consumer, detail::Blocking::yes, std::move(wait), status);
  }

  /// Returns empty in place of waiting.
  Result<T> try_pop(std::size_t consumer) {
    Status status = Status::ok;
    return take(consumer, detail::Blocking::no, {}, status);
  }

  Epoch consumer(std::size_t id) {
    return Epoch(*this, detail::in_range(id, consumers(), "consumer"));
  }

  /// Closes this producer for good. Closed means complete: never close from a destructor.
  void close(std::size_t producer) { core_.close({&core_.producer(producer), 1}); }
  void close() noexcept { core_.close_all(); }

  void cancel() noexcept { stop(nullptr); }
  void fail(std::exception_ptr error) { stop(detail::checked_error(std::move(error))); }

  void reset() noexcept {
    if (!core_.is_stopped()) destroy_items();
    core_.reset();
  }

  std::size_t size() const noexcept {
    if (core_.is_stopped()) return 0;
    const Stats totals = stats();
    return static_cast<std::size_t>(
        std::min<std::uint64_t>(totals.items_in - totals.items_out, capacity()));
  }
  std::size_t capacity() const noexcept { return core_.slots().count(); }
  std::size_t producers() const noexcept { return core_.producers(); }
  std::size_t consumers() const noexcept { return core_.consumers(); }
  bool empty() const noexcept { return size() == 0; }
  bool is_closed() const noexcept { return core_.is_closed(); }
  Stats stats() const noexcept { return core_.stats(); }

 private:
  friend detail::Access;

  static T* item_in(detail::PositionSlot* slot) noexcept {
    return detail::PositionSlots::item<T>(slot);
  }

  template <class U>
  [[gnu::always_inline]] Status put(std::size_t producer, U&& item, Wait&& wait) {
    detail::ConnectorCore::Producer& self = core_.producer(producer);
    detail::ConnectorCore::Guard guard(self.lock);
    const Status status = core_.await_slot(self, guard, std::move(wait));
    if (status != Status::ok) return status;
    std::construct_at(item_in(self.slot), std::forward<U>(item));
    core_.fill(self, guard);
    return Status::ok;
  }

  [[gnu::always_inline]] Result<T> take(std::size_t consumer, detail::Blocking blocking,
                                        Wait&& wait, Status& status) {
    detail::ConnectorCore::Consumer& self = core_.consumer(consumer);
    status = core_.await_item(self, blocking, std::move(wait));
    if (status != Status::ok) return status;
    if constexpr (std::is_trivially_destructible_v<T>) {
      return move_out(self);
    } else {
      const std::lock_guard lock(core_.consumer_lock(consumer));
      status = core_.check();
      if (status != Status::ok) return status;
      return move_out(self);
    }
  }

  [[gnu::always_inline]] Result<T> move_out(detail::ConnectorCore::Consumer& self) {
    T* const item = item_in(self.slot);
    const auto vacate = [&] {
      std::destroy_at(item);
      core_.vacate(self);
    };
    return Result<T>(detail::MakeThen{}, vacate, std::move(*item));
  }

  // The call that stops the connector destroys its items.
  void stop(std::exception_ptr error) noexcept {
    if (!core_.stop(std::move(error)) || std::is_trivially_destructible_v<T>) return;
    core_.quiesce();
    destroy_items();
  }

  void destroy_items() noexcept {
    for (std::size_t i = 0; !std::is_trivially_destructible_v<T> && i < capacity(); ++i) {
      detail::PositionSlot* const slot = core_.slots().at(i);
      if (detail::mark_of(slot->stamp.load(detail::relaxed)) == detail::Mark::filled) {
        std::destroy_at(item_in(slot));
      }
    }
  }

  detail::ConnectorCore core_;
};

// For an invalid T, the static_assert is the only error: the members come from Connector<int>.
template <class T>
  requires(!detail::Item<T>)
class Connector<T> : public Connector<int> {
  static_assert(detail::Item<T>, "penstock: T must be a movable, non-const object type");

 public:
  using Connector<int>::Connector;
};

}  // namespace penstock
