// DataQueue: a bounded queue of batches whose bytes end up on a device.
//
// A batch is any number of columns, each aligned to 256 bytes, and a T that stays on the host.
// The columns are filled on the host and copied or, after reserve_on, written on the device.
//
// Threads     Any thread may call anything. A Slot or Batch is used by one thread at a time, and
//             may move between threads. reset(), restart() and the destructor need every call on
//             the queue and its Slots to have returned, except that the only consumer, once told
//             closed, need not wait for close() to return.
// Order       Batches leave in the order of their reserve or push. A reserved slot counts against
//             the capacity; one dropped without commit is passed over.
// Memory      A Batch owns its memory, and may outlive the queue but not its streams. That memory
//             is reused only once the Batch is gone and the work then on its streams has run.
//             The pool has at most the largest `capacity` plus the most Batches ever alive at once,
//             each slot within 1.5 times the largest batch. A steady stream allocates nothing.
// close()     New reserves return closed. Earlier ones may still commit, and pops wait for them.
// cancel()    Reserves, commits and pops return cancelled. It destroys each T inside, under no
//             lock.
// fail(e)     Like cancel(), but those calls rethrow e. So does a backend error. The first cancel,
//             fail or backend error wins.
// Items       A push or commit that does not return ok leaves its arguments untouched.
#pragma once

#include "detail/language.hpp"  // first

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <exception>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "backend.hpp"
#include "detail/batch_pool.hpp"
#include "detail/lease.hpp"
#include "detail/shaped_view.hpp"
#include "host_backend.hpp"
#include "status.hpp"
#include "wait.hpp"

namespace penstock {

namespace detail {

// A list given in braces or as any contiguous range. It is only ever a parameter.
template <class Element>
class List : public std::span<const Element> {
 public:
  List(std::initializer_list<Element> list) noexcept
      : std::span<const Element>(list.begin(), list.size()) {}

  template <std::convertible_to<std::span<const Element>> Range>
  List(Range&& range) noexcept : std::span<const Element>(std::forward<Range>(range)) {}
};

}  // namespace detail

template <class T, class Backend = HostBackend>
class DataQueue {
  using Pool = detail::BatchPool<T, Backend>;
  using Sizes = detail::List<std::size_t>;
  using Columns = detail::List<std::span<const std::byte>>;

 public:
  using Stream = typename Backend::Stream;

  /// A reserved position in the order, and staging memory to fill, whose first contents are
  /// arbitrary.
  class Slot {
   public:
    std::size_t columns() const { return lease_.cell().columns.size(); }

    template <class U = std::byte>
    std::span<U> host(std::size_t column) const {
      if (lease_.cell().is_written_on_device)
        throw std::logic_error("penstock: a Slot from reserve_on has no host memory");
      return lease_.cell().template view<U>(lease_.cell().buffer->host(), column);
    }

    /// For a Slot from reserve_on: the memory for work on its stream to write.
    template <class U = std::byte>
    std::span<U> device(std::size_t column) const {
      if (!lease_.cell().is_written_on_device)
        throw std::logic_error("penstock: only a Slot from reserve_on is written on the device");
      return lease_.cell().template view<U>(lease_.cell().buffer->device(), column);
    }

#ifdef __cpp_lib_mdspan
    /// The column as a row-major std::mdspan. The sizes must cover it exactly.
    template <class U = std::byte>
    auto host(std::size_t column, std::integral auto size, std::integral auto... sizes) const {
      return detail::shaped_view(host<U>(column), size, sizes...);
    }
#endif

    /// Keeps only the first `bytes` of a column.
    void shrink(std::size_t column, std::size_t bytes) {
      std::size_t& size = lease_.cell().column(column).bytes;
      if (bytes > size) {
        throw std::invalid_argument("penstock: cannot shrink a column of " + std::to_string(size) +
                                    " bytes to " + std::to_string(bytes));
      }
      size = bytes;
    }

    /// Starts the copy and queues the batch. After ok, the Slot is spent.
    Status commit(const T& info) { return commit_staged(info); }
    Status commit(T&& info) { return commit_staged(std::move(info)); }

   private:
    friend DataQueue;

    Slot(std::shared_ptr<Pool> pool, typename Pool::Handle cell) noexcept
        : lease_(std::move(pool), cell) {}

    template <class Info>
    Status commit_staged(Info&& info) {
      auto& cell = lease_.cell();
      const auto copy = [&] {
        if (!cell.is_written_on_device)
          cell.buffer->copy(cell.buffer->host(), 0, cell.bytes_in_use());
      };
      return send(copy, [&] { cell.info.emplace(std::forward<Info>(info)); });
    }

    // The arguments are taken last, once nothing else can go wrong.
    template <class Copy, class TakeArguments>
    Status send(Copy copy, TakeArguments take_arguments) {
      auto& cell = lease_.cell();
      if (const Status status = lease_.pool().check_commit(cell); status != Status::ok)
        return status;
      try {
        lease_.pool().call_backend([&] {
          copy();
          cell.buffer->seal();
        });
        take_arguments();
      } catch (...) {
        cell.buffer->drain();  // the caller's memory is its own again
        cell.release.discard();
        throw;
      }
      lease_.end_with(&Pool::commit);
      return Status::ok;
    }

    detail::Lease<Pool, &Pool::drop> lease_;
  };

  class Batch {
   public:
    T& info() { return *lease_.cell().info; }
    const T& info() const { return *lease_.cell().info; }
    std::size_t columns() const { return lease_.cell().columns.size(); }

    /// Work put on the batch's streams sees the data. Any other access must follow wait().
    template <class U = std::byte>
    std::span<U> device(std::size_t column) const {
      return lease_.cell().template view<U>(lease_.cell().buffer->device(), column);
    }

#ifdef __cpp_lib_mdspan
    /// The column as a row-major std::mdspan. The sizes must cover it exactly.
    template <class U = std::byte>
    auto device(std::size_t column, std::integral auto size, std::integral auto... sizes) const {
      return detail::shaped_view(device<U>(column), size, sizes...);
    }
#endif

    /// Blocks until the copy has finished. If the queue stops first, throws Cancelled or its error.
    void wait() {
      if (wait(Wait()) != Status::ok) throw Cancelled();
    }
    Status wait(const Wait& limit) { return lease_.pool().await_copy(lease_.cell(), limit); }

    /// Orders another stream after the copy, and reuse after that stream's work.
    void also_used_on(Stream stream) {
      lease_.pool().call_backend([&] { lease_.pool().backend().check(stream); });
      use_on(stream);
    }

   private:
    friend DataQueue;

    Batch(std::shared_ptr<Pool> pool, typename Pool::Handle cell) noexcept
        : lease_(std::move(pool), cell) {}

    void use_on(Stream stream) {
      lease_.pool().call_backend([&] { lease_.cell().buffer->use_on(stream); });
    }

    detail::Lease<Pool, &Pool::recycle> lease_;
  };

  explicit DataQueue(std::size_t capacity, Backend backend = {})
      : pool_(std::make_shared<Pool>(capacity, std::move(backend))) {}

  DataQueue(const DataQueue&) = delete;
  DataQueue& operator=(const DataQueue&) = delete;
  ~DataQueue() { pool_->abandon(); }

  /// A slot with columns of these sizes in bytes.
  Result<Slot> reserve(Sizes sizes, const Wait& wait = {}) {
    return reserve_slot(sizes, std::identity(), detail::Staging::yes, wait);
  }

  /// A slot whose columns exist only on the device, for the work put on `stream` before its commit
  /// to write. That stream waits for the memory's last use, and the host does not.
  Result<Slot> reserve_on(Stream stream, Sizes sizes, const Wait& wait = {}) {
    pool_->call_backend([&] { pool_->backend().check(stream); });
    const auto prepare = [&](auto& cell, std::size_t bytes, const Wait& rest) {
      return pool_->prepare_on(stream, cell, bytes, rest);
    };
    return reserve_slot(sizes, std::identity(), detail::Reuse::stream_waits, prepare, wait);
  }

  /// Copies the columns to staging memory. The caller may reuse its own memory on return.
  Status push(const T& info, Columns columns, const Wait& wait = {}) {
    return stage(info, columns, wait);
  }
  Status push(T&& info, Columns columns, const Wait& wait = {}) {
    return stage(std::move(info), columns, wait);
  }

  /// Copies straight from memory that is already pinned. After ok, `release()` runs exactly once,
  /// under no lock, when that memory is no longer read: by Batch::wait() or the Batch's end at the
  /// latest or, if the batch is never popped, by reset() or the queue's end.
  template <std::invocable Release>
  Status push_borrowed(const T& info, Columns columns, Release&& release, const Wait& wait = {}) {
    return borrow(info, columns, std::forward<Release>(release), wait);
  }
  template <std::invocable Release>
  Status push_borrowed(T&& info, Columns columns, Release&& release, const Wait& wait = {}) {
    return borrow(std::move(info), columns, std::forward<Release>(release), wait);
  }

  /// The next batch, with `stream` ordered after its copy. The host does not wait for that copy.
  Result<Batch> pop(Stream stream, const Wait& wait = {}) {
    return take(stream, detail::Blocking::yes, wait);
  }

  /// Returns empty in place of waiting.
  Result<Batch> try_pop(Stream stream) { return take(stream, detail::Blocking::no, {}); }

  Result<Batch> try_pop()
    requires(!Backend::copies)
  {
    return try_pop(Stream{});
  }

  Result<Batch> pop(const Wait& wait = {})
    requires(!Backend::copies)
  {
    return pop(Stream{}, wait);
  }

  /// Keeps the pool alive during the call: a consumer that is told closed may destroy the
  /// queue.
  void close() noexcept { std::shared_ptr(pool_)->close(); }
  void cancel() noexcept { pool_->stop(nullptr); }
  void fail(std::exception_ptr error) { pool_->stop(detail::checked_error(std::move(error))); }

  /// Frees all but the held Batches. A Slot reserved before the reset can no longer commit.
  void reset() noexcept { pool_->reset(); }

  /// Like reset(), but keeps the pool's memory, and so waits for no work but a borrowed copy.
  void restart() noexcept { pool_->restart(); }

  /// May be called while the queue is in use. It keeps every batch, and frees no slot.
  void set_capacity(std::size_t capacity) { pool_->set_capacity(capacity); }

  /// Batches inside, reserved ones included.
  std::size_t size() const noexcept { return pool_->size(); }
  std::size_t capacity() const noexcept { return pool_->capacity(); }
  bool empty() const noexcept { return size() == 0; }
  bool full() const noexcept { return size() >= capacity(); }
  bool is_closed() const noexcept { return pool_->is_closed(); }
  Stats stats() const noexcept { return pool_->stats(); }
  const Backend& backend() const noexcept { return pool_->backend(); }

 private:
  friend detail::Access;

  Result<Batch> take(Stream stream, detail::Blocking blocking, const Wait& wait) {
    typename Pool::Handle cell;
    if (const Status status = pool_->pop(cell, stream, blocking, wait); status != Status::ok)
      return status;
    Result<Batch> batch(std::in_place, Batch(pool_, cell));
    batch->use_on(stream);
    return batch;
  }

  static std::size_t length(std::span<const std::byte> column) noexcept { return column.size(); }

  template <class List, class SizeOf>
  Result<Slot> reserve_slot(const List& sizes, SizeOf size_of, detail::Staging staging,
                            const Wait& wait) {
    const auto prepare = [&](auto& cell, std::size_t bytes, const Wait& rest) {
      return pool_->prepare(cell, bytes, staging, rest);
    };
    return reserve_slot(sizes, size_of, detail::Reuse::host_waits, prepare, wait);
  }

  template <class List, class SizeOf, class Prepare>
  Result<Slot> reserve_slot(const List& sizes, SizeOf size_of, detail::Reuse reuse, Prepare prepare,
                            const Wait& limit) {
    const std::size_t bytes = detail::padded_total(sizes, size_of);
    const Wait wait = limit.started();
    typename Pool::Handle cell;
    if (const Status status = pool_->reserve(cell, reuse, wait); status != Status::ok)
      return status;
    Slot slot(pool_for_slots_, cell);
    if (const Status status = prepare(*cell, bytes, wait); status != Status::ok) return status;
    cell->lay_out(sizes, size_of);
    return Result<Slot>(std::in_place, std::move(slot));
  }

  template <class Info>
  Status stage(Info&& info, Columns columns, const Wait& wait) {
    Result<Slot> slot = reserve_slot(columns, length, detail::Staging::yes, wait);
    if (!slot) return slot.status();
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (!columns[i].empty())
        std::memcpy(slot->host(i).data(), columns[i].data(), columns[i].size());
    }
    return slot->commit(std::forward<Info>(info));
  }

  template <class Info, class Release>
  Status borrow(Info&& info, Columns columns, Release&& release, const Wait& wait) {
    if constexpr (!Backend::copies) {
      const Status status = stage(std::forward<Info>(info), columns, wait);
      if (status == Status::ok) (void)std::invoke(std::forward<Release>(release));
      return status;
    } else {
      Result<Slot> slot = reserve_slot(columns, length, detail::Staging::no, wait);
      if (!slot) return slot.status();
      auto& cell = slot->lease_.cell();
      const auto copy = [&] {
        // One copy each: neighbouring columns may belong to different allocations.
        for (std::size_t i = 0; i < columns.size(); ++i) {
          cell.buffer->copy(columns[i].data(), cell.columns[i].offset, columns[i].size());
        }
      };
      return slot->send(copy, [&] {
        // Whichever may throw goes first, so that the other is still untouched.
        using Held = std::decay_t<Release>;
        cell.release.template make_room<Held>();
        if constexpr (std::is_nothrow_constructible_v<Held, Release>) {
          cell.info.emplace(std::forward<Info>(info));
          cell.release.hold(std::forward<Release>(release));
        } else if constexpr (std::is_copy_constructible_v<Held>) {
          cell.release.hold(std::as_const(release));
          cell.info.emplace(std::forward<Info>(info));
        } else {
          cell.release.hold(std::forward<Release>(release));
          cell.info.emplace(std::forward<Info>(info));
        }
      });
    }
  }

  std::shared_ptr<Pool> pool_;
  // The same pool with its own reference count, so that producers and consumers do not contend.
  std::shared_ptr<Pool> pool_for_slots_{std::make_shared<std::shared_ptr<Pool>>(pool_),
                                        pool_.get()};
};

// For an invalid T or backend, a static_assert is the only error: the members come from
// DataQueue<int>.
template <class T, class Backend>
  requires(!detail::Item<T> || !DataBackend<Backend>)
class DataQueue<T, Backend> : public DataQueue<int> {
  static_assert(detail::Item<T>, "penstock: T must be a movable, non-const object type");
  static_assert(DataBackend<Backend>, "penstock: Backend must model penstock::DataBackend");

 public:
  explicit DataQueue(std::size_t capacity, const Backend& = {}) : DataQueue<int>(capacity) {}
};

}  // namespace penstock
