// CacheLookupOp: a source whose rows are loaded and prepared once, and then served from a store.
//
// A row that is missing or damaged there is loaded again. When the store is full it stops storing
// and goes on. A thread of its own writes to a slow store, and finishes before it is destroyed.
// If that fails, later loads and flush() throw its error.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <penstock/queue.hpp>
#include <penstock/task_group.hpp>
#include <penstock/wait_post.hpp>

#include "ops/cache/row_store.hpp"
#include "ops/callback.hpp"
#include "ops/op.hpp"
#include "ops/source.hpp"

namespace penstock::ops {

/// The work to be saved. Its result must depend on the row alone.
using Prepare = Callback<void(TensorRow&)>;

class CacheLookupOp final : public Op, public Source {
 public:
  CacheLookupOp(Shared<Source> source, RowStore store, Prepare prepare = {});
  ~CacheLookupOp() override;

  std::string_view name() const override { return "CacheLookupOp"; }
  std::uint64_t size() const override { return source_->size(); }
  std::string name_of(std::uint64_t id) const override { return source_->name_of(id); }
  void load(std::uint64_t id, TensorRow& row) const override;
  void load_ready(std::span<TensorRow> rows) const override { store_.get(rows); }
  std::size_t best_run() const override { return store_.best_run(); }
  void flush() const override;

  /// For a consumer to call with the rows it is given: how many of them were misses. A row that two
  /// epochs wanted at once thus counts as a miss in the earlier.
  std::size_t take_misses(std::span<const std::uint64_t> ids) const noexcept;

 private:
  // A row between its miss and its arrival in the store.
  struct Pending {
    std::uint64_t id = 0;
    WaitPost encoded;
    Tensor entry{DataType::uint8, {}};
  };
  using Ticket = std::shared_ptr<Pending>;

  void load_missing(std::uint64_t id, TensorRow& row) const;
  void settle(std::uint64_t id) const;
  void put(std::span<const Ticket> tickets) const;
  void write();

  const Shared<Source> source_;
  const RowStore store_;
  const Prepare prepare_;
  mutable std::vector<std::atomic<std::uint16_t>> misses_;  // not yet taken
  mutable std::atomic<bool> full_{false};

  mutable std::mutex mutex_;
  mutable std::map<std::uint64_t, Ticket> pending_;
  mutable std::vector<bool> written_;

  // A null ticket is flush()'s, and tells it as it is destroyed.
  mutable Queue<Ticket> to_write_{4, Store::most_entries};
  mutable WaitPost hurry_;  // the writer is to gather no longer
  TaskGroup writer_;
};

}  // namespace penstock::ops
