// Queue: a bounded first-in, first-out queue whose calls block, time out, close and fail.
//
// Threads     Any thread may call anything, except that Sharing can limit pushes or pops to one
//             thread at a time. Without NDEBUG, a second one that is seen gets std::logic_error.
//             reset() and the destructor need every other call to have returned, except that the
//             only consumer, once told closed, need not wait for close() to return.
// Order       Linearizable across all producers. What came before a push is visible after the pop
//             of its item. try_push says full, and try_pop empty, only if that was true.
// Capacity    Exact. Nothing is allocated after construction.
// Fairness    Others give way, for up to a millisecond, to a waiter that has lost races that long.
// Slow calls  A Wait also ends the time behind another thread's slow call, but not within 10 ms.
//             A try_ call waits for such a call.
// close()     Pushes return closed. Pops deliver every accepted item, then return closed.
// cancel()    Pushes and pops return cancelled. It destroys the items inside, under no lock.
// fail(e)     Like cancel(), but those calls rethrow e. The first cancel or fail wins; either
//             overrides close.
// Iterators   No iterator of the caller's runs under a lock. Bulk calls move many items at a time
//             with contiguous iterators and std::back_inserter(vector), and otherwise one.
// Items       T need only be movable. A push that does not return ok leaves its argument
//             untouched. If T's constructor throws, the call changes nothing. T's constructors
//             and destructor hold up other calls, and must not call the same queue. If its move
//             cannot throw, any call on a contended queue may move the items inside.
#pragma once

#include "detail/language.hpp"  // first

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <exception>
#include <iterator>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

#include "detail/iterators.hpp"
#include "detail/pop_iterator.hpp"
#include "detail/queue_core.hpp"
#include "detail/sharing_check.hpp"
#include "detail/storage.hpp"
#include "status.hpp"
#include "wait.hpp"

namespace penstock {

/// Whether many producers or a single one, and many consumers or a single one, call at a time.
enum class Sharing { mpmc, mpsc, spmc, spsc };

template <class T, Sharing sharing = Sharing::mpmc>
class Queue {
  static constexpr bool has_many_producers = sharing == Sharing::mpmc || sharing == Sharing::mpsc;
  static constexpr bool has_many_consumers = sharing == Sharing::mpmc || sharing == Sharing::spmc;

 public:
  using value_type = T;
  using iterator = detail::PopIterator<Queue, T>;

  explicit Queue(std::size_t capacity) : Queue(capacity, capacity) {}

  /// Allocates room for set_capacity to grow into.
  Queue(std::size_t capacity, std::size_t max_capacity)
      : core_(capacity, max_capacity, detail::ItemType::of<T>()) {}

  Status push(const T& item, Wait wait = {}) { return put(Blocking::yes, std::move(wait), item); }
  Status push(T&& item, Wait wait = {}) {
    return put(Blocking::yes, std::move(wait), std::move(item));
  }
  Status try_push(const T& item) { return put(Blocking::no, {}, item); }
  Status try_push(T&& item) { return put(Blocking::no, {}, std::move(item)); }

  /// Never waits for room: if the queue is full, its oldest item is dropped. That is a pop, so the
  /// Sharing must allow many consumers.
  Status push_overwrite(const T& item)
    requires has_many_consumers
  {
    return overwrite(item);
  }
  Status push_overwrite(T&& item)
    requires has_many_consumers
  {
    return overwrite(std::move(item));
  }

  /// A last argument of type Wait limits the call. T's constructor gets all the others, durations
  /// and stop tokens too.
  template <class... Args>
  Status emplace(Args&&... args) {
    constexpr std::size_t waits = (std::same_as<std::remove_cvref_t<Args>, Wait> + ... + 0);
    if constexpr (waits == 0) {
      return put(Blocking::yes, {}, std::forward<Args>(args)...);
    } else {
      return emplace_with_wait(std::forward_as_tuple(std::forward<Args>(args)...),
                               std::make_index_sequence<sizeof...(Args) - 1>());
    }
  }

  Result<T> pop(Wait wait = {}) { return take(Blocking::yes, std::move(wait)); }
  Result<T> try_pop() { return take(Blocking::no, {}); }

  /// Pushes all the items, in order; other producers' items may come between. Those past the
  /// returned `count` are untouched. Pass move iterators to move them.
  template <std::input_iterator InputIt, std::sentinel_for<InputIt> Sentinel>
  Transfer push_many(InputIt first, Sentinel last, Wait wait = {}) {
    wait = wait.started();
    Transfer done{0, core_.check()};
    if constexpr (std::sized_sentinel_for<Sentinel, InputIt> && detail::PointerLike<InputIt>) {
      const auto count = static_cast<std::size_t>(last - first);
      auto next = detail::as_pointer(first);
      const auto construct = [&next](T* slot) {
        std::construct_at(slot, *next);
        ++next;
      };
      const detail::SharingCheck check(push_end());
      while (done.status == Status::ok && done.count != count) {
        const detail::Entry entry = core_.enter(push_end(), Blocking::yes, Wait(wait));
        done.status = entry.status;
        if (done.status != Status::ok) break;
        done.count += entry.cell != nullptr ? fill(entry.cell, construct)
                                            : transfer(push_end(), count - done.count, construct);
      }
    } else {
      while (done.status == Status::ok && first != last) {
        done.status = put(Blocking::yes, Wait(wait), *first);
        if (done.status != Status::ok) break;
        ++done.count;
        ++first;
      }
    }
    return done;
  }

  /// push_many over any input range, such as a std::generator. A range of lvalues is copied; give
  /// it `range | std::views::as_rvalue` to move them.
  template <std::ranges::input_range Range>
  Transfer push_range(Range&& range, Wait wait = {}) {
    wait = wait.started();  // begin() may compute or block
    return push_many(std::ranges::begin(range), std::ranges::end(range), std::move(wait));
  }

  /// Waits for one item, then pops as many as are there, up to `most`. If the iterator throws, the
  /// item that it was being given may be lost, but no other.
  template <class OutputIt>
  Transfer pop_many(OutputIt out, std::size_t most, Wait wait = {}) {
    return pop_some(out, most, std::move(wait));
  }

  /// Waits for one item, then up to `linger` more for the rest of `most`. The Wait limits both.
  /// With any item popped, the status is ok unless the queue was cancelled.
  template <class OutputIt, class Rep, class Period>
  Transfer pop_batch(OutputIt out, std::size_t most, std::chrono::duration<Rep, Period> linger,
                     Wait wait = {}) {
    wait = wait.started();
    Transfer done = pop_some(out, most, Wait(wait));
    if (done.status != Status::ok || done.count == most) return done;
    const Wait::Clock::time_point now = Wait::Clock::now();
    const Wait rest(wait.token(), std::min(wait.deadline(now), Wait(linger).deadline(now)));
    for (Transfer more; more.status == Status::ok && done.count != most; done.count += more.count)
      more = pop_some(out, most - done.count, Wait(rest));
    return {done.count, core_.check()};
  }

  /// Sets the capacity, from 1 to max_capacity(), at any time. Items above a lowered capacity stay.
  void set_capacity(std::size_t capacity) { core_.set_capacity(capacity); }

  void close() noexcept {
    detail::WaitList::Wakeups wakeups;
    core_.close(wakeups);
  }
  void cancel() noexcept { core_.stop(nullptr); }
  void fail(std::exception_ptr error) { core_.stop(detail::checked_error(std::move(error))); }

  /// Destroys the items, and restores the first capacity and the statistics.
  void reset() noexcept { core_.reset(); }

  std::size_t size() const noexcept { return core_.size(); }
  std::size_t capacity() const noexcept { return core_.ring.capacity(); }
  std::size_t max_capacity() const noexcept { return core_.ring.max_capacity(); }
  bool empty() const noexcept { return size() == 0; }
  bool full() const noexcept { return size() >= capacity(); }
  bool is_closed() const noexcept { return core_.is_closed(); }
  Stats stats() const noexcept { return core_.stats(); }

  /// Pops one item for each turn of a loop, until closed and empty. Throws Cancelled on cancelled.
  iterator begin() noexcept { return iterator(*this); }
  std::default_sentinel_t end() const noexcept { return {}; }

 private:
  friend detail::Access;
  friend detail::TestAccess;

  using Blocking = detail::Blocking;
  using Cell = detail::TicketRing::Cell;
  using Core = detail::QueueCore<has_many_producers, has_many_consumers>;

  static constexpr bool has_cells =
      sharing != Sharing::spsc && std::is_nothrow_move_constructible_v<T>;

  // Unlocks an end, also when T's constructor throws.
  template <class End>
  struct EndGuard {
    [[gnu::always_inline]] ~EndGuard() { core.unlock_and_notify(end, used); }
    [[gnu::always_inline]] void advance(std::size_t count) noexcept {
      end.advance(count);
      used += count;
    }
    Core& core;
    End& end;
    std::size_t used = 0;
  };

  auto& push_end() noexcept { return core_.ring.in; }
  auto& pop_end() noexcept { return core_.ring.out; }

  template <class End>
  T* next_slot(const End& end) const noexcept {
    return core_.ring.template slots<T>() + end.slot();
  }

  template <class... Args>
  [[gnu::always_inline]] Status put(Blocking blocking, Wait&& wait, Args&&... args) {
    const detail::SharingCheck check(push_end());
    const detail::Entry entry = core_.enter(push_end(), blocking, std::move(wait));
    if (entry.status != Status::ok) return entry.status;
    if (has_cells && entry.cell != nullptr) [[unlikely]] {
      fill(entry.cell, [&](T* slot) { std::construct_at(slot, std::forward<Args>(args)...); });
      return Status::ok;
    }
    EndGuard<decltype(core_.ring.in)> guard{core_, push_end()};
    std::construct_at(next_slot(push_end()), std::forward<Args>(args)...);
    guard.advance(1);
    return Status::ok;
  }

  [[gnu::always_inline]] Result<T> take(Blocking blocking, Wait&& wait) {
    const detail::SharingCheck check(pop_end());
    const detail::Entry entry = core_.enter(pop_end(), blocking, std::move(wait));
    if (entry.status != Status::ok) return entry.status;
    return take_entered<T>(entry.cell);
  }

  // Makes a `Made` of `leading...` and the next item. If that throws, the item stays in the queue.
  template <class Made, class... Leading>
  [[gnu::always_inline]] Result<Made> take_entered(Cell* cell, Leading... leading) {
    if (has_cells && cell != nullptr) [[unlikely]]
      return take_from<Made>(cell, leading...);
    EndGuard<decltype(core_.ring.out)> guard{core_, pop_end()};
    T* const item = next_slot(pop_end());
    const auto vacate = [&] {
      std::destroy_at(item);
      guard.advance(1);
    };
    return Result<Made>(detail::MakeThen{}, vacate, leading..., std::move(*item));
  }

  // Returns the number of items, which is 1.
  template <class Construct>
  [[gnu::always_inline]] std::size_t fill(Cell* cell, Construct construct) {
    struct CellGuard {
      ~CellGuard() { core.release_cell(core.ring.in, cell, used); }
      Core& core;
      Cell* cell;
      std::size_t used = 0;
    } guard{core_, cell};
    construct(detail::TicketRing::item_in<T>(cell));
    guard.used = 1;
    return guard.used;
  }

  // Out of line, so that pop() stays small enough to be inlined.
  template <class Made = T, class... Leading>
  [[gnu::noinline]] Result<Made> take_from(Cell* cell, Leading... leading) {
    T* const item = detail::TicketRing::item_in<T>(cell);
    const auto vacate = [&] {
      std::destroy_at(item);
      core_.release_cell(pop_end(), cell, 1);
    };
    return Result<Made>(detail::MakeThen{}, vacate, leading..., std::move(*item));
  }

  template <class... Args, std::size_t... index>
  Status emplace_with_wait(std::tuple<Args...> args, std::index_sequence<index...>) {
    using Values = std::tuple<std::remove_cvref_t<Args>...>;
    constexpr bool is_last = (!std::same_as<std::tuple_element_t<index, Values>, Wait> && ...);
    static_assert(is_last, "penstock: a Wait must be emplace's last argument");
    if constexpr (is_last) {
      return put(Blocking::yes, Wait(std::get<sizeof...(index)>(args)),
                 std::get<index>(std::move(args))...);
    } else {
      std::unreachable();
    }
  }

  template <class Item>
  Status overwrite(Item&& item) {
    const auto construct = [&](void* slot) {
      std::construct_at(static_cast<T*>(slot), std::forward<Item>(item));
    };
    for (;;) {
      // NOLINTNEXTLINE(bugprone-use-after-move): a push that is refused leaves the item as it was
      const Status status = put(Blocking::no, {}, std::forward<Item>(item));
      if (status != Status::full) return status;
      if (core_.overwrite_if_full(construct)) return Status::ok;
    }
  }

  // pop_many, but it advances the caller's `out`.
  template <class OutputIt>
  Transfer pop_some(OutputIt& out, std::size_t most, Wait&& wait) {
    if (most == 0) return {0, core_.check()};
    if constexpr (std::contiguous_iterator<OutputIt>) {
      const Transfer done = pop_run(std::to_address(out), most, std::move(wait));
      out += static_cast<std::iter_difference_t<OutputIt>>(done.count);
      return done;
    } else if constexpr (detail::VectorInserter<OutputIt, T>) {
      return pop_run(out, most, std::move(wait));
    } else {
      for (std::size_t count = 0; count != most; ++count) {
        Result<T> item = take(count == 0 ? Blocking::yes : Blocking::no, Wait(wait));
        if (!item) return {count, count == 0 ? item.status() : Status::ok};
        *out = *std::move(item);
        ++out;
      }
      return {most};
    }
  }

  template <class OutputIt>
  Transfer pop_run(OutputIt out, std::size_t most, Wait&& wait) {
    const detail::SharingCheck check(pop_end());
    const detail::Entry entry = core_.enter(pop_end(), Blocking::yes, std::move(wait));
    if (entry.status != Status::ok) return {0, entry.status};
    if (entry.cell == nullptr) {
      return {transfer(pop_end(), most, [&out](T* slot) {
        *out = std::move(*slot);
        ++out;
        std::destroy_at(slot);
      })};
    }
    std::size_t count = 0;
    for (Cell* cell = entry.cell; cell != nullptr; cell = core_.next_filled_cell()) {
      *out = *take_from(cell);
      ++out;
      ++count;
      if (count == most) break;
    }
    return {count};
  }

  // Applies `use` to as many as `most` slots of a locked end, and unlocks it.
  template <class End, class Use>
  std::size_t transfer(End& end, std::size_t most, Use use) {
    EndGuard<End> guard{core_, end};
    while (guard.used != most && (end.slots_in_run() != 0 || core_.ring.next_run(end))) {
      const std::size_t run = std::min(end.slots_in_run(), most - guard.used);
      struct Advance {
        ~Advance() { guard.advance(count); }
        EndGuard<End>& guard;
        std::size_t count = 0;
      } done{guard};
      T* const slots = next_slot(end);
      for (std::size_t i = 0; i < run; ++i) {
        use(slots + i);
        done.count = i + 1;
      }
    }
    return guard.used;
  }

  Core core_;
};

// For an invalid T, the static_assert is the only error: the members come from Queue<int>.
template <class T, Sharing sharing>
  requires(!detail::Item<T>)
class Queue<T, sharing> : public Queue<int, sharing> {
  static_assert(detail::Item<T>, "penstock: T must be a movable, non-const object type");

 public:
  using Queue<int, sharing>::Queue;
};

}  // namespace penstock

// size() is how many items are inside now, not how many a loop will get.
template <class T, penstock::Sharing sharing>
inline constexpr bool std::ranges::disable_sized_range<penstock::Queue<T, sharing>> = true;
