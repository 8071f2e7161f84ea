// DataQueue's algorithm: the order of the cells, and their reuse.
//
// A cell is one pooled buffer. A Slot owns it from reserve to commit, and a Batch after the pop. It
// is free, queued (from reserve to pop), held (by a Batch), discarded (by a stop) or orphaned (in a
// Slot from before a reset). The lock covers moving it between those lists and nothing else: never
// the backend, T or a release.
//
// The queue, its Slots and its Batches share the pool, so any of them may be the last to go.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iterator>
#include <list>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "../status.hpp"
#include "../wait.hpp"
#include "batch_cell.hpp"
#include "lock.hpp"
#include "stop_state.hpp"
#include "storage.hpp"
#include "system.hpp"
#include "waiter.hpp"

namespace penstock::detail {

enum class Reuse { host_waits, stream_waits };
enum class Staging { no, yes };  // whether a cell needs memory on the host too

template <class T, class Backend>
class BatchPool {
 public:
  using Cell = BatchCell<T, Backend>;
  using Handle = typename std::list<Cell>::iterator;

  BatchPool(std::size_t capacity, Backend&& backend)
      : backend_(std::move(backend)),
        capacity_(checked_positive(capacity, "a queue's capacity")),
        yields_(this) {}

  /// Runs backend calls. An error that is not the caller's mistake fails the queue.
  template <class Calls>
  decltype(auto) call_backend(Calls calls) {
    try {
      return calls();
    } catch (const std::logic_error&) {
      throw;
    } catch (...) {
      stop(std::current_exception());
      throw;
    }
  }

  /// Takes the next place in the order. On ok, prepare() the cell, then commit() or drop() it.
  /// `reuse` says who will wait for the cell's last use.
  Status reserve(Handle& cell, Reuse reuse, const Wait& wait) {
    Waiter waiter(room_, wait);
    const auto attempt = [&] {
      const std::lock_guard guard(lock_);
      if (const Status status = check_open(); status != Status::ok) return status;
      if (queued_.size() >= capacity() || waiter.must_give_way()) return Status::full;
      // A free cell may still be busy on the device. So the pool grows to its bound, the capacity
      // plus the most ever held, before the host would wait for a cell.
      const std::size_t cells = free_.size() + queued_.size() + held_.size();
      const bool may_grow = cells - std::min(cells, most_held_) < capacity();
      const bool prefers_new_cell = Backend::copies && reuse == Reuse::host_waits;
      if (free_.empty() || (prefers_new_cell && may_grow)) free_.emplace_front();
      cell = free_.begin();
      cell->state = Cell::State::reserved;
      cell->is_written_on_device = false;
      queued_.splice(queued_.end(), free_, cell);
      publish();
      return Status::ok;
    };
    return waiter.compete(Blocking::yes, attempt, [this] {
      return size() < capacity() || is_closed() || stop_.is_stopped();
    });
  }

  /// Waits until the device is done with a reserved cell, and gives it `bytes` of memory.
  Status prepare(Cell& cell, std::size_t bytes, Staging staging, const Wait& wait) {
    give_buffer(cell);
    const Status status = await_reuse([&] { return cell.buffer->idle(); }, wait);
    if (status == Status::ok) fit(cell, size_for(bytes), staging);
    return status;
  }

  /// The same for a cell that `stream` will write. The host waits only if the memory must grow.
  Status prepare_on(typename Backend::Stream stream, Cell& cell, std::size_t bytes,
                    const Wait& wait) {
    give_buffer(cell);
    const bool fits = bytes <= cell.fitted;
    const Status status =
        await_reuse([&] { return fits ? cell.buffer->follow(stream) : cell.buffer->idle(); }, wait);
    if (status != Status::ok) return status;
    if (!fits) fit(cell, size_for(bytes), Staging::no);
    call_backend([&] { cell.buffer->write_on(stream); });
    cell.is_written_on_device = true;
    return Status::ok;
  }

  /// Ok if the cell may still be committed.
  Status check_commit(Cell& cell) const {
    return cell.state == Cell::State::orphaned ? Status::cancelled : stop_.check();
  }

  void commit(Handle cell) noexcept {
    {
      const std::lock_guard guard(lock_);
      cell->state = Cell::State::committed;
      committed_.store(committed_.load(relaxed) + 1, relaxed);
      publish();
    }
    wake_consumers();
    if (stop_.is_stopped()) discard_committed();  // the stop came after check_commit()
  }

  void drop(Handle cell) noexcept {
    if (cell->is_written_on_device) call_or_fail_queue(*cell, [&] { cell->buffer->seal(); });
    std::list<Cell> gone;
    {
      const std::lock_guard guard(lock_);
      if (cell->state == Cell::State::orphaned) {
        gone.splice(gone.end(), orphans_, cell);
      } else {
        free_.splice(free_.begin(), queued_, cell);
        publish();
      }
    }
    room_.notify(1);
    wake_consumers();
  }

  /// On ok, recycle() the cell when done with it.
  Status pop(Handle& cell, typename Backend::Stream stream, Blocking blocking, const Wait& wait) {
    if (const Status status = stop_.check(); status != Status::ok) return status;
    call_backend([&] { backend_.check(stream); });
    Waiter waiter(batches_, wait);
    const auto attempt = [&] {
      const std::lock_guard guard(lock_);
      if (const Status status = stop_.check(); status != Status::ok) return status;
      if (!can_pop_.load(relaxed)) return Status::empty;
      if (queued_.empty()) return Status::closed;
      if (waiter.must_give_way()) return Status::empty;
      cell = queued_.begin();
      held_.splice(held_.end(), queued_, cell);
      most_held_ = std::max(most_held_, held_.size());
      // Pairs with the acquire in stats(): a batch is never counted out before it is counted in.
      popped_.store(popped_.load(relaxed) + 1, release);
      publish();
      return Status::ok;
    };
    const Status status = waiter.compete(blocking, attempt, [this] { return may_pop(); });
    if (status == Status::ok) {
      room_.notify(1);
      wake_consumers();
    }
    return status;
  }

  bool may_pop() const noexcept { return can_pop_.load(relaxed) || stop_.is_stopped(); }
  Condition& batches() noexcept { return batches_; }
  Status check() const { return stop_.check(); }

  /// Waits for a held cell's copy, then releases what it borrowed.
  Status await_copy(Cell& cell, const Wait& wait) {
    const auto copied = [&] { return call_backend([&] { return cell.buffer->copied(); }); };
    if (!copied()) {
      const Status status =
          Waiter(copies_, wait).poll([&] { return stop_.is_stopped() || copied(); });
      if (status != Status::ok) return status;
      if (!copied()) return stop_.check();
    }
    cell.release.run();
    return Status::ok;
  }

  void recycle(Handle cell) noexcept {
    call_or_fail_queue(*cell, [&] { cell->buffer->end_use(); });
    empty_out(*cell);
    std::list<Cell> gone;
    const std::lock_guard guard(lock_);
    std::list<Cell>& home = abandoned_ ? gone : free_;
    // The host reuses what is still in its cache. A device reuses what has had longest to finish.
    home.splice(Backend::copies ? home.end() : home.begin(), held_, cell);
  }

  void close() noexcept {
    {
      const std::lock_guard guard(lock_);
      closed_.store(true, relaxed);
      publish();
    }
    wake_all();
  }

  void stop(std::exception_ptr error) noexcept {
    stop_.stop(std::move(error));
    wake_all();
    discard_committed();
  }

  void set_capacity(std::size_t capacity) {
    {
      const std::lock_guard guard(lock_);
      capacity_.store(checked_positive(capacity, "a queue's capacity"), relaxed);
    }
    room_.notify(WaitList::all);
  }

  void restart() noexcept {
    std::list<Cell> emptied = reopen_and_take_cells();
    const std::lock_guard guard(lock_);
    free_.splice(free_.end(), emptied);
  }

  void reset() noexcept {
    const std::list<Cell> gone = reopen_and_take_cells();
    largest_.store(0, relaxed);
    const std::lock_guard guard(lock_);
    most_held_ = held_.size();
  }

  /// The queue is going. Held cells are freed as they come back.
  void abandon() noexcept {
    {
      const std::lock_guard guard(lock_);
      abandoned_ = true;
    }
    reopen_and_take_cells();
  }

  const Backend& backend() const noexcept { return backend_; }
  std::size_t size() const noexcept { return size_.load(relaxed); }
  std::size_t capacity() const noexcept { return capacity_.load(relaxed); }
  bool is_closed() const noexcept { return closed_.load(relaxed); }
  std::uint64_t progress() const noexcept { return committed_.load(relaxed); }

  Stats stats() const noexcept {
    const std::uint64_t popped = popped_.load(acquire);
    return {progress(), popped, room_.blocked() + reuse_.blocked(),
            batches_.blocked() + copies_.blocked()};
  }

 private:
  Status check_open() const {
    const Status status = stop_.check();
    return status == Status::ok && is_closed() ? Status::closed : status;
  }

  // Every cell grows to the largest batch so far, and that by steps, so varying sizes settle.
  std::size_t size_for(std::size_t bytes) const noexcept {
    const std::size_t largest = largest_.load(relaxed);
    return bytes <= largest ? largest : std::max(bytes, largest + largest / 2);
  }

  void give_buffer(Cell& cell) {
    if (std::exchange(cell.broken, false)) cell.buffer.reset();
    if (cell.buffer) return;
    cell.fitted = 0;
    call_backend([&] { cell.buffer.emplace(backend_); });
  }

  template <class IsReusable>
  Status await_reuse(IsReusable is_reusable, const Wait& wait) {
    const auto reusable = [&] { return call_backend(is_reusable); };
    if (reusable()) return Status::ok;
    const Status status =
        Waiter(reuse_, wait).poll([&] { return is_closed() || stop_.is_stopped() || reusable(); });
    return status == Status::ok ? check_open() : status;
  }

  void fit(Cell& cell, std::size_t size, Staging staging) {
    cell.fitted = 0;
    call_backend([&] { cell.buffer->fit(size, staging == Staging::yes); });
    cell.fitted = size;
    std::size_t largest = largest_.load(relaxed);
    while (largest < size && !largest_.compare_exchange_strong(largest, size, relaxed)) {
    }
  }

  // For a backend call with no caller to throw to. An error breaks the cell and fails the queue.
  template <class Call>
  void call_or_fail_queue(Cell& cell, Call call) noexcept {
    try {
      call();
    } catch (...) {
      cell.broken = true;
      stop(std::current_exception());
    }
  }

  // Under the lock: what waiters look at.
  void publish() noexcept {
    size_.store(queued_.size(), relaxed);
    can_pop_.store(queued_.empty() ? is_closed() : queued_.front().state == Cell::State::committed,
                   relaxed);
  }

  // One commit can uncover many batches, so each pop wakes the next consumer.
  void wake_consumers() noexcept {
    if (can_pop_.load(relaxed)) batches_.notify(is_closed() ? WaitList::all : 1);
  }

  void wake_all() noexcept {
    for (Condition* condition : {&room_, &reuse_, &batches_, &copies_})
      condition->notify(WaitList::all);
  }

  void empty_out(Cell& cell) noexcept {
    if (cell.release.is_pending()) {
      cell.buffer->drain();
      try {
        cell.release.run();
      } catch (...) {
        stop(std::current_exception());
      }
    }
    cell.info.reset();
  }

  // Destroys each T that can never be popped. Borrowed memory waits for reopen_and_take_cells(),
  // since releasing it may block for the device.
  void discard_committed() noexcept {
    std::list<Cell> cells;
    {
      const std::lock_guard guard(lock_);
      for (auto next = queued_.begin(); next != queued_.end();) {
        const Handle cell = next;
        ++next;
        if (cell->state == Cell::State::committed) cells.splice(cells.end(), queued_, cell);
      }
      publish();
    }
    if (cells.empty()) return;
    for (Cell& cell : cells) cell.info.reset();
    {
      const std::lock_guard guard(lock_);
      if (!abandoned_) discarded_.splice(discarded_.end(), cells);
    }
    // `cells` is empty by now unless the queue is gone, when nothing later would release them.
    for (Cell& cell : cells) empty_out(cell);
  }

  // Makes the queue empty and open, and returns every cell that no Slot or Batch has.
  std::list<Cell> reopen_and_take_cells() noexcept {
    std::list<Cell> gone;
    {
      const std::lock_guard guard(lock_);
      while (!queued_.empty()) {
        const bool in_a_slot = queued_.front().state == Cell::State::reserved;
        if (in_a_slot) queued_.front().state = Cell::State::orphaned;
        std::list<Cell>& home = in_a_slot ? orphans_ : gone;
        home.splice(home.end(), queued_, queued_.begin());
      }
      gone.splice(gone.end(), discarded_);
      gone.splice(gone.end(), free_);
      closed_.store(false, relaxed);
      committed_.store(0, relaxed);
      popped_.store(0, relaxed);
      publish();
    }
    for (Cell& cell : gone) empty_out(cell);
    if (!abandoned_) stop_.reset();
    for (Condition* condition : {&room_, &reuse_, &batches_, &copies_}) condition->reset_blocked();
    return gone;
  }

  Backend backend_;
  Atomic<std::size_t> capacity_;
  StopState stop_;
  Atomic<bool> closed_{false};
  Atomic<std::size_t> largest_{0};

  alignas(cache_line) Atomic<std::size_t> size_{0};
  Atomic<std::uint64_t> committed_{0};
  Atomic<bool> can_pop_{false};  // the first batch is committed, or there will be none

  alignas(cache_line) YieldStats yields_;
  Condition room_{yields_, Fence::asymmetric};
  Condition batches_{yields_, Fence::asymmetric};
  Condition reuse_{yields_, Fence::plain};   // polled: the device is done with a cell
  Condition copies_{yields_, Fence::plain};  // polled: a batch has reached the device

  alignas(cache_line) Lock lock_{yields_, Fence::asymmetric};
  std::list<Cell> free_, queued_, held_, orphans_, discarded_;
  std::size_t most_held_ = 0;
  bool abandoned_ = false;
  Atomic<std::uint64_t> popped_{0};
};

}  // namespace penstock::detail
