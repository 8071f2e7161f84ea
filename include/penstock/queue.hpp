// Queue: a bounded first-in, first-out queue whose calls block, time out, close and fail.
//
// Threads     Any thread may call anything, except that Sharing can limit pushes or pops to one
//             thread at a time. Without NDEBUG, a second one that is seen gets std::logic_error.
//             reset() and the destructor need every other call to have returned.
// Order       Linearizable across all producers. What came before a push is visible after the pop
//             of its item. try_push says full, and try_pop empty, only if that was true.
// Capacity    Exact. Nothing is allocated after construction.
// Fairness    A thread that has lost races for a millisecond gets the next turn.
// close()     Pushes return closed. Pops deliver every accepted item, then return closed.
// cancel()    Pushes and pops return cancelled. It destroys the items inside, under no lock.
// fail(e)     The same, but they rethrow e. The first cancel or fail wins; either overrides close.
// Iterators   No iterator of the caller's runs under a lock. Bulk calls move many items at a time
//             with contiguous iterators and std::back_inserter(vector), and otherwise one.
// Items       T need only be movable. A push that does not return ok leaves its argument
//             untouched. If T's constructor throws, the call changes nothing. T is constructed and
//             destroyed while its end of the queue is locked, and must not call the same queue.
#pragma once

#include "detail/language.hpp"  // first

#include <algorithm>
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
#include "detail/ring.hpp"
#include "detail/storage.hpp"
#include "status.hpp"
#include "wait.hpp"

namespace penstock {

/// Whether many producers or a single one, and many consumers or a single one, call at a time.
enum class Sharing { mpmc, mpsc, spmc, spsc };

template <class T, Sharing sharing = Sharing::mpmc>
class Queue {
 public:
  using value_type = T;
  using iterator = detail::PopIterator<Queue, T>;

  explicit Queue(std::size_t capacity) : Queue(capacity, capacity) {}

  /// Allocates room for set_capacity to grow into.
  Queue(std::size_t capacity, std::size_t max_capacity)
      // The spare slots keep the two ends of a full queue on different cache lines.
      : ring_(capacity, max_capacity, detail::cache_line / sizeof(T)),
        storage_(ring_.slots(), sizeof(T), std::max(alignof(T), detail::cache_line)) {}

  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() {
    if (!ring_.is_stopped()) destroy_items();
  }

  Status push(const T& item, Wait wait = {}) { return put(true, std::move(wait), item); }
  Status push(T&& item, Wait wait = {}) { return put(true, std::move(wait), std::move(item)); }
  Status try_push(const T& item) { return put(false, {}, item); }
  Status try_push(T&& item) { return put(false, {}, std::move(item)); }

  /// A last argument of type Wait limits the call. T's constructor gets all the others, durations
  /// and stop tokens too.
  template <class... Args>
  Status emplace(Args&&... args) {
    constexpr std::size_t waits = (std::same_as<std::remove_cvref_t<Args>, Wait> + ... + 0);
    if constexpr (waits == 0) {
      return put(true, {}, std::forward<Args>(args)...);
    } else {
      return emplace_with_wait(std::forward_as_tuple(std::forward<Args>(args)...),
                               std::make_index_sequence<sizeof...(Args) - 1>());
    }
  }

  Result<T> pop(Wait wait = {}) { return take(true, std::move(wait)); }
  Result<T> try_pop() { return take(false, {}); }

  /// Pushes all of them, in order; other producers' items may come between. Those past `count`
  /// are untouched. Give it move iterators to move them.
  template <std::input_iterator InputIt, std::sentinel_for<InputIt> Sentinel>
  Transfer push_many(InputIt first, Sentinel last, Wait wait = {}) {
    wait = wait.started();
    Transfer done{0, ring_.check()};
    if constexpr (std::sized_sentinel_for<Sentinel, InputIt> && detail::PointerLike<InputIt>) {
      const auto count = static_cast<std::size_t>(last - first);
      auto next = detail::as_pointer(first);
      const detail::SharingCheck check(ring_.in);
      while (done.status == Status::ok && done.count != count) {
        done.status = ring_.enter(ring_.in, true, Wait(wait));
        if (done.status != Status::ok) break;
        done.count += transfer(ring_.in, count - done.count, [&next](T* slot) {
          std::construct_at(slot, *next);
          ++next;
        });
      }
    } else {
      while (done.status == Status::ok && first != last) {
        done.status = put(true, Wait(wait), *first);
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
    if (most == 0) return {0, ring_.check()};
    if constexpr (std::contiguous_iterator<OutputIt>) {
      return pop_locked(std::to_address(out), most, std::move(wait));
    } else if constexpr (detail::VectorInserter<OutputIt, T>) {
      return pop_locked(out, most, std::move(wait));
    } else {
      for (std::size_t count = 0; count != most; ++count) {
        Result<T> item = take(count == 0, Wait(wait));
        if (!item) return {count, count == 0 ? item.status() : Status::ok};
        *out = *std::move(item);
        ++out;
      }
      return {most};
    }
  }

  /// From 1 to max_capacity(), at any time. Items above a lowered capacity stay.
  void set_capacity(std::size_t capacity) { ring_.set_capacity(capacity); }

  void close() noexcept { ring_.close(); }
  void cancel() noexcept { stop(nullptr); }
  void fail(std::exception_ptr error) { stop(detail::required(std::move(error))); }

  /// Destroys the items, and restores the first capacity and the statistics.
  void reset() noexcept {
    if (!ring_.is_stopped()) destroy_items();
    ring_.reset();
  }

  std::size_t size() const noexcept { return ring_.size(); }
  std::size_t capacity() const noexcept { return ring_.capacity(); }
  std::size_t max_capacity() const noexcept { return ring_.max_capacity(); }
  bool empty() const noexcept { return size() == 0; }
  bool is_closed() const noexcept { return ring_.is_closed(); }
  Stats stats() const noexcept { return ring_.stats(); }

  /// Pops until closed, and never ahead. Throws Cancelled on cancelled.
  iterator begin() noexcept { return iterator(*this); }
  std::default_sentinel_t end() const noexcept { return {}; }

 private:
  using Ring = detail::Ring<sharing == Sharing::mpmc || sharing == Sharing::mpsc,
                            sharing == Sharing::mpmc || sharing == Sharing::spmc>;

  // Leaves an entered end, also when T's constructor throws.
  template <class End>
  struct Visit {
    [[gnu::always_inline]] ~Visit() { ring.leave(end, used); }
    Ring& ring;
    End& end;
    std::size_t used = 0;
  };

  T* slot(std::size_t index) const noexcept { return storage_.as<T>() + index; }

  template <class... Args>
  [[gnu::always_inline]] Status put(bool may_block, Wait&& wait, Args&&... args) {
    const detail::SharingCheck check(ring_.in);
    const Status status = ring_.enter(ring_.in, may_block, std::move(wait));
    if (status != Status::ok) return status;
    Visit<decltype(ring_.in)> visit{ring_, ring_.in};
    std::construct_at(slot(ring_.in.slot()), std::forward<Args>(args)...);
    ring_.advance(ring_.in, visit.used = 1);
    return Status::ok;
  }

  [[gnu::always_inline]] Result<T> take(bool may_block, Wait&& wait) {
    const detail::SharingCheck check(ring_.out);
    const Status status = ring_.enter(ring_.out, may_block, std::move(wait));
    if (status != Status::ok) return status;
    Visit<decltype(ring_.out)> visit{ring_, ring_.out};
    T* const item = slot(ring_.out.slot());
    return Result<T>(detail::MoveThen{}, *item, [&] {
      std::destroy_at(item);
      ring_.advance(ring_.out, visit.used = 1);
    });
  }

  template <class... Args, std::size_t... index>
  Status emplace_with_wait(std::tuple<Args...> args, std::index_sequence<index...>) {
    using Values = std::tuple<std::remove_cvref_t<Args>...>;
    constexpr bool is_last = (!std::same_as<std::tuple_element_t<index, Values>, Wait> && ...);
    static_assert(is_last, "penstock: a Wait must be emplace's last argument");
    if constexpr (is_last) {
      return put(true, Wait(std::get<sizeof...(index)>(args)), std::get<index>(std::move(args))...);
    } else {
      std::unreachable();
    }
  }

  template <class OutputIt>
  Transfer pop_locked(OutputIt out, std::size_t most, Wait&& wait) {
    const detail::SharingCheck check(ring_.out);
    const Status status = ring_.enter(ring_.out, true, std::move(wait));
    if (status != Status::ok) return {0, status};
    return {transfer(ring_.out, most, [&out](T* slot) {
      *out = std::move(*slot);
      ++out;
      std::destroy_at(slot);
    })};
  }

  // Applies `use` to as many as `most` slots of an entered end, and leaves it.
  template <class End, class Use>
  std::size_t transfer(End& end, std::size_t most, Use use) {
    Visit<End> visit{ring_, end};
    while (visit.used != most && (end.run() != 0 || ring_.go_on(end))) {
      const std::size_t run = std::min(end.run(), most - visit.used);
      struct Pass {
        ~Pass() {
          visit.ring.advance(visit.end, count);
          visit.used += count;
        }
        Visit<End>& visit;
        std::size_t count = 0;
      } pass{visit};
      T* const slots = slot(end.slot());
      for (std::size_t i = 0; i < run; pass.count = ++i) use(slots + i);
    }
    return visit.used;
  }

  // The call that stops the queue destroys its items.
  void stop(std::exception_ptr error) noexcept {
    if (!ring_.stop(std::move(error)) || std::is_trivially_destructible_v<T>) return;
    ring_.quiesce();
    destroy_items();
  }

  void destroy_items() noexcept {
    if constexpr (!std::is_trivially_destructible_v<T>)
      ring_.for_each_filled([this](std::size_t index) { std::destroy_at(slot(index)); });
  }

  Ring ring_;
  detail::Storage storage_;
};

// A wrong T gets one error: the rest of the class is an int's.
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
