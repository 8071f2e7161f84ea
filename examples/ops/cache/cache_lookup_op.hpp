// CacheLookupOp: a source whose rows are loaded and prepared once, and then served from a store.
//
// A row that is missing or damaged in the store is loaded again. Once the store is full, further
// rows are served uncached. If a write to the store fails, later loads and flush() throw its error.
#pragma once

#include <map>
#include <mutex>
#include <penstock/wait_post.hpp>

#include "ops/cache/entry_writer.hpp"
#include "ops/cache/row_store.hpp"
#include "ops/core/callback.hpp"
#include "ops/core/op.hpp"
#include "ops/sources/source.hpp"

namespace penstock::ops {

/// The work whose result is cached. That result must depend on the row alone.
using Prepare = Callback<void(TensorRow&)>;

class CacheLookupOp final : public Op, public Source {
 public:
  CacheLookupOp(Shared<Source> source, RowStore store, Prepare prepare = {});

  std::string_view name() const override { return "CacheLookupOp"; }
  std::uint64_t size() const override { return source_->size(); }
  std::string name_of(std::uint64_t id) const override { return source_->name_of(id); }
  void load(std::uint64_t id, TensorRow& row) const override;
  const Schema& schema() const override { return source_->schema(); }
  void load_ready(std::span<TensorRow> rows, const std::stop_token& /*stop*/) const override {
    store_.get(rows);
  }
  std::size_t best_run() const override { return store_.best_run(); }
  void flush() const override { writer_.flush(); }

 private:
  // A row between its miss and its arrival in the store.
  struct Pending {
    WaitPost encoded;
    Tensor entry{DataType::uint8, {}};
  };

  void settle(std::uint64_t id) const;

  const Shared<Source> source_;
  const RowStore store_;
  const Prepare prepare_;

  mutable std::mutex mutex_;
  mutable std::map<std::uint64_t, std::shared_ptr<Pending>> pending_;
  mutable std::vector<bool> written_;
  mutable EntryWriter writer_{store_.store()};
};

}  // namespace penstock::ops
