// QueueList: a queue for each worker, stopped together.
//
// Threads     Any thread may call anything. A reference to a queue stays valid while others are
//             added or removed. remove_last() needs its queue unused; reset() and the destructor
//             need all of them unused, except that the only consumer, once told closed, need not
//             wait for close() to return.
// pop_any     It takes from each queue in turn, sees queues that are added while it waits, and does
//             not count as a use of an empty one. It is closed when all are closed and empty.
// Stopping    close, cancel and fail reach every queue, and those added later.
#pragma once

#include "detail/language.hpp"  // first

#include <array>
#include <bit>
#include <cstddef>
#include <exception>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>

#include "detail/access.hpp"
#include "detail/stop_state.hpp"
#include "detail/storage.hpp"
#include "detail/system.hpp"
#include "detail/waiter.hpp"
#include "on_ready.hpp"
#include "queue.hpp"

namespace penstock {

template <class T, Sharing sharing = Sharing::mpmc>
class QueueList {
 public:
  using queue_type = Queue<T, sharing>;

  QueueList(std::size_t count, std::size_t capacity)
      : capacity_(detail::checked_positive(capacity, "a queue's capacity")) {
    detail::checked_product(count,
                            sizeof(queue_type) + detail::checked_product(capacity, sizeof(T)));
    while (size() < count) add();
  }
  QueueList(const QueueList&) = delete;
  QueueList& operator=(const QueueList&) = delete;
  ~QueueList() { const std::lock_guard let_close_finish(mutex_); }

  queue_type& operator[](std::size_t index) {
    return entry(detail::in_range(index, size(), "queue"))->queue;
  }
  const queue_type& operator[](std::size_t index) const {
    return entry(detail::in_range(index, size(), "queue"))->queue;
  }

  queue_type& add() {
    Entry member = std::make_shared<Member>(capacity_);
    queue_type& queue = member->queue;
    detail::WaitList::Wakeups wakeups;
    const std::lock_guard lock(mutex_);
    if (closed_) queue.close();
    if (stop_.is_stopped()) detail::fail_or_cancel(queue, stop_.error());
    const std::size_t index = size();
    if (auto& block = blocks_[block_of(index)]; !block)
      block = std::make_unique<Entry[]>(index + 1);
    entry(index) = std::move(member);
    // Pairs with the acquire in size(): who sees the new size sees the queue.
    size_.store(index + 1, detail::release);
    changed_.notify(1, wakeups);
    return queue;
  }

  /// Throws std::logic_error if that would lose items, and std::out_of_range if there is no queue.
  void remove_last() {
    detail::WaitList::Wakeups wakeups;
    const std::lock_guard lock(mutex_);
    if (size() == 0) throw std::out_of_range("penstock: there is no queue to remove");
    Entry& last = entry(size() - 1);
    if (!last->queue.empty()) throw std::logic_error("penstock: the last queue still holds items");
    size_.store(size() - 1, detail::release);
    last->watcher.reset();
    last.reset();
    changed_.notify(1, wakeups);
  }

  /// An item, and the index of its queue. A list without queues waits until it is closed.
  Result<std::pair<std::size_t, T>> pop_any(Wait wait = {}) {
    // A watcher wakes only one waiter. So each pop wakes the next, to see what is left and watch
    // again.
    struct PassOn {
      ~PassOn() {
        if (is_needed) changed.notify(1);
      }
      detail::Condition& changed;
      bool is_needed = true;
    } pass_on{changed_};
    detail::Waiter waiter(changed_, wait);
    for (;;) {
      Choice choice = choose(Turn::advance);
      if (choice.status == Status::empty) {
        choice.status = waiter.until([this] { return choose(Turn::keep).status != Status::empty; });
        if (choice.status == Status::ok) continue;
        pass_on.is_needed = false;
      }
      if (choice.status != Status::ok) return choice.status;
      detail::Access::TryPop pop(choice.member->queue);
      if (pop.status() == Status::ok) return pop.template into<Indexed>(choice.index);
      if (pop.status() == Status::cancelled) return pop.status();
    }
  }

  std::size_t size() const noexcept { return size_.load(detail::acquire); }

  void close() noexcept {
    detail::WaitList::Wakeups wakeups;
    const std::lock_guard lock(mutex_);
    closed_ = true;
    for (std::size_t i = 0; i < size(); ++i) detail::Access::close(entry(i)->queue, wakeups);
    changed_.notify(1, wakeups);
  }

  void cancel() noexcept { stop(nullptr); }
  void fail(std::exception_ptr error) { stop(detail::checked_error(std::move(error))); }

  /// Resets every queue. Their number stays.
  void reset() noexcept {
    {
      const std::lock_guard lock(mutex_);
      closed_ = false;
      stop_.reset();
    }
    // Resetting a queue destroys its items, which may call this list.
    for (std::size_t i = 0; i < size(); ++i) entry(i)->queue.reset();
    changed_.reset_blocked();
  }

  /// The sum over the present queues.
  Stats stats() const noexcept {
    const std::lock_guard lock(mutex_);
    Stats sum{.pop_blocked = changed_.blocked()};
    for (std::size_t i = 0; i < size(); ++i) {
      const Stats one = entry(i)->queue.stats();
      sum = {sum.items_in + one.items_in, sum.items_out + one.items_out,
             sum.push_blocked + one.push_blocked, sum.pop_blocked + one.pop_blocked,
             sum.dropped + one.dropped};
    }
    return sum;
  }

 private:
  using Indexed = std::pair<std::size_t, T>;

  struct Member;

  struct NotifyList {
    void operator()() const noexcept {
      member->is_watched.store(false, detail::relaxed);
      changed->notify(1);
    }
    Member* member;
    detail::Condition* changed;
  };

  struct Member {
    explicit Member(std::size_t capacity) : queue(capacity) {}

    queue_type queue;
    detail::Atomic<bool> is_watched{false};      // `watcher` has yet to run
    std::optional<OnReady<NotifyList>> watcher;  // under the list's mutex
  };
  using Entry = std::shared_ptr<Member>;

  struct Choice {
    Status status;
    Entry member = nullptr;
    std::size_t index = 0;
  };

  enum class Turn { keep, advance };

  // The next queue in turn that may have an item. Before returning empty, watches each open one.
  Choice choose(Turn turn) {
    const std::lock_guard lock(mutex_);
    if (stop_.is_stopped()) return {stop_.check()};
    const std::size_t count = size();
    bool is_any_open = count == 0 && !closed_;
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t index = (next_ + i) % count;
      queue_type& queue = entry(index)->queue;
      if (detail::Access::is_drained(queue)) continue;
      is_any_open = true;
      if (!readable(queue).may_go_on() && watch(*entry(index))) continue;
      if (turn == Turn::advance) next_ = index + 1;
      return {Status::ok, entry(index), index};
    }
    return {is_any_open ? Status::empty : Status::closed};
  }

  // Ensures that the queue has a watcher. Returns false if the queue may have an item by now.
  bool watch(Member& member) noexcept {
    if (member.is_watched.load(detail::relaxed)) return true;
    member.watcher.reset();  // waits for the old watcher to return
    member.is_watched.store(true, detail::relaxed);
    member.watcher.emplace(readable(member.queue), NotifyList{&member, &changed_});
    return member.is_watched.load(detail::relaxed);
  }

  // Block b has 2^b entries and never moves, so operator[] needs no lock.
  static std::size_t block_of(std::size_t index) noexcept {
    return static_cast<std::size_t>(std::bit_width((index + 1) / 2));
  }
  Entry& entry(std::size_t index) const noexcept {
    return blocks_[block_of(index)][index + 1 - std::bit_floor(index + 1)];
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): fail() throws only for a null error
  void stop(std::exception_ptr error) noexcept {
    std::unique_lock lock(mutex_);
    stop_.stop(std::move(error));
    const std::exception_ptr first = stop_.error();
    for (std::size_t i = 0; i < size(); ++i) {
      // Stopping a queue destroys its items, which may call this list.
      const Entry member = entry(i);
      lock.unlock();
      detail::fail_or_cancel(member->queue, first);
      lock.lock();
    }
    lock.unlock();
    changed_.notify(1);
  }

  const std::size_t capacity_;
  detail::YieldStats yields_;
  // Notified when pop_any may go on.
  detail::Condition changed_{yields_, detail::Fence::asymmetric};
  detail::Atomic<std::size_t> size_{0};
  std::array<std::unique_ptr<Entry[]>, std::numeric_limits<std::size_t>::digits> blocks_;
  mutable detail::Mutex mutex_;
  std::size_t next_ = 0;  // the queue whose turn it is
  bool closed_ = false;
  detail::StopState stop_;
};

// For an invalid T, the static_assert is the only error: the members come from QueueList<int>.
template <class T, Sharing sharing>
  requires(!detail::Item<T>)
class QueueList<T, sharing> : public QueueList<int, sharing> {
  static_assert(detail::Item<T>, "penstock: T must be a movable, non-const object type");

 public:
  using QueueList<int, sharing>::QueueList;
};

}  // namespace penstock
