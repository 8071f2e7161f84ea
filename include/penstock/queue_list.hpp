// QueueList: a queue for each worker, stopped together.
//
// Threads     Any thread may call anything. A reference to a queue stays valid while others are
//             added or removed. remove_last() needs its queue unused; reset() and the destructor
//             need all of them unused.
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
#include <stdexcept>
#include <utility>

#include "detail/stop_state.hpp"
#include "detail/storage.hpp"
#include "detail/system.hpp"
#include "queue.hpp"

namespace penstock {

template <class T, Sharing sharing = Sharing::mpmc>
class QueueList {
 public:
  using queue_type = Queue<T, sharing>;

  QueueList(std::size_t count, std::size_t capacity)
      : capacity_(detail::positive(capacity, "a queue's capacity")) {
    detail::checked_product(count,
                            sizeof(queue_type) + detail::checked_product(capacity, sizeof(T)));
    while (size() < count) add();
  }
  QueueList(const QueueList&) = delete;
  QueueList& operator=(const QueueList&) = delete;
  ~QueueList() { const std::lock_guard let_close_finish(mutex_); }

  queue_type& operator[](std::size_t index) {
    return *entry(detail::in_range(index, size(), "queue"));
  }
  const queue_type& operator[](std::size_t index) const {
    return *entry(detail::in_range(index, size(), "queue"));
  }

  queue_type& add() {
    auto queue = std::make_shared<queue_type>(capacity_);
    const std::lock_guard lock(mutex_);
    if (closed_) queue->close();
    if (stop_.is_stopped()) pass_on_stop(*queue, stop_.error());
    const std::size_t index = size();
    if (auto& block = blocks_[block_of(index)]; !block)
      block = std::make_unique<Entry[]>(index + 1);
    Entry& added = entry(index) = std::move(queue);
    // Pairs with the acquire in size(): who sees the new size sees the queue.
    size_.store(index + 1, detail::release);
    return *added;
  }

  /// Throws std::logic_error if that would lose items, and std::out_of_range if there is no queue.
  void remove_last() {
    const std::lock_guard lock(mutex_);
    if (size() == 0) throw std::out_of_range("penstock: there is no queue to remove");
    Entry& last = entry(size() - 1);
    if (!last->empty()) throw std::logic_error("penstock: the last queue still holds items");
    size_.store(size() - 1, detail::release);
    last.reset();
  }

  std::size_t size() const noexcept { return size_.load(detail::acquire); }

  void close() noexcept {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    for (std::size_t i = 0; i < size(); ++i) entry(i)->close();
  }

  void cancel() noexcept { stop(nullptr); }
  void fail(std::exception_ptr error) { stop(detail::required(std::move(error))); }

  /// Resets every queue. Their number stays.
  void reset() noexcept {
    const std::lock_guard lock(mutex_);
    closed_ = false;
    stop_.reset();
    for (std::size_t i = 0; i < size(); ++i) entry(i)->reset();
  }

  /// The sum over the present queues.
  Stats stats() const noexcept {
    const std::lock_guard lock(mutex_);
    Stats sum;
    for (std::size_t i = 0; i < size(); ++i) {
      const Stats one = entry(i)->stats();
      sum = {sum.items_in + one.items_in, sum.items_out + one.items_out,
             sum.push_blocked + one.push_blocked, sum.pop_blocked + one.pop_blocked};
    }
    return sum;
  }

 private:
  using Entry = std::shared_ptr<queue_type>;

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
      const Entry queue = entry(i);
      lock.unlock();
      pass_on_stop(*queue, first);
      lock.lock();
    }
  }

  static void pass_on_stop(queue_type& queue, const std::exception_ptr& error) {
    error ? queue.fail(error) : queue.cancel();
  }

  const std::size_t capacity_;
  detail::Atomic<std::size_t> size_{0};
  std::array<std::unique_ptr<Entry[]>, std::numeric_limits<std::size_t>::digits> blocks_;
  mutable detail::Mutex mutex_;
  bool closed_ = false;
  detail::StopState stop_;
};

// A wrong T gets one error: the rest of the class is an int's.
template <class T, Sharing sharing>
  requires(!detail::Item<T>)
class QueueList<T, sharing> : public QueueList<int, sharing> {
  static_assert(detail::Item<T>, "penstock: T must be a movable, non-const object type");

 public:
  using QueueList<int, sharing>::QueueList;
};

}  // namespace penstock
