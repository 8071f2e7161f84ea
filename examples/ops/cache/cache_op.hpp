// CacheOp: caches a stream to make it a random-access source, in two phases.
//
// Build: the constructor stores every row, numbered in stream order, unless the store has them all.
// If several ops start together on one store, one builds and the rest sleep. If the builder fails
// or is killed, another takes over. A cache is complete only once its manifest, written last, is
// stored.
//
// Fetch: any sampler drives it. A row that is missing or damaged is an error, and the next
// CacheOp on that store builds again. A row that this op has built is a miss when first fetched.
#pragma once

#include <atomic>
#include <memory>
#include <stop_token>

#include "ops/cache/cache_lookup_op.hpp"
#include "ops/core/callback.hpp"
#include "ops/core/cores.hpp"
#include "ops/sources/stream.hpp"

namespace penstock::ops {

class CacheOp final : public Op, public Source {
 public:
  using Open = Callback<std::unique_ptr<Stream>()>;

  /// `open` is called only to build. Throws if the store is too small, and Cancelled on `stop`.
  CacheOp(const Open& open, RowStore store, const Prepare& prepare = {},
          std::size_t workers = usable_cores(), const std::stop_token& stop = {});

  std::string_view name() const override { return "CacheOp"; }
  std::uint64_t size() const override { return names_.size(); }
  std::string name_of(std::uint64_t id) const override { return names_.at(id); }
  void load(std::uint64_t id, TensorRow& row) const override;
  void load_ready(std::span<TensorRow> rows, const std::stop_token& stop) const override;
  std::size_t best_run() const override { return store_.best_run(); }

  /// False if the rows were there already.
  bool has_built() const noexcept { return has_built_; }

 private:
  bool read_manifest();
  std::vector<TensorRow> read_run(Stream& stream);
  void build(Stream& stream, const Prepare& prepare, std::size_t workers,
             const std::stop_token& stop);
  std::runtime_error too_small() const;

  RowStore store_;
  std::vector<std::string> names_;
  bool has_ended_ = false;  // whether the stream has ended
  bool has_built_ = false;
  mutable std::vector<std::atomic<bool>> was_fetched_;  // per row; empty unless has_built_
};

}  // namespace penstock::ops
