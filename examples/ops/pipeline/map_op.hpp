// MapOp: a function of yours, applied to each row of another op.
//
// Workers call the function in parallel, and the rows keep their order. The function must depend
// only on its arguments, so that every run gives the same rows.
#pragma once

#include <string>

#include "ops/core/callback.hpp"
#include "ops/core/random.hpp"
#include "ops/pipeline/mappable_op.hpp"
#include "ops/pipeline/row_stream.hpp"

namespace penstock::ops {

/// Whether a function may drop rows. A run is quicker if none does.
enum class Drops { maybe, never };

class MapOp final : public MappableOp {
 public:
  /// Changes the row in place, or clear()s it to drop it. It throws BadRow if the data is at fault.
  /// The draws depend on the op's seed and name, the epoch and the row's id. Two ops in a chain
  /// draw independently, and so do the repeats of a row within an epoch.
  using Function = Callback<void(TensorRow&, Random&)>;

  /// `name` labels this op in reports and traces.
  MapOp(Shared<MappableOp> input, Function function, std::uint64_t seed = 0,
        std::string name = "MapOp", Drops drops = Drops::maybe);

  std::string_view name() const override { return name_; }
  std::uint64_t size() const override { return input_->size(); }
  std::string name_of(std::uint64_t id) const override { return input_->name_of(id); }
  bool may_drop() const override { return drops_ == Drops::maybe || input_->may_drop(); }
  const MappableOp* sequential_leaf() const override { return input_->sequential_leaf(); }
  std::size_t best_run() const override { return input_->best_run(); }
  void flush() const override { input_->flush(); }
  std::uint64_t maps_with(std::uint64_t key) const override {
    return input_->maps_with(key) + (key == key_ ? 1 : 0);
  }
  void load(std::uint64_t epoch, std::uint64_t first, std::span<TensorRow> rows,
            const Worker& worker) const override;

  /// Starts workers that load this op's rows.
  RowStream run(const RunOptions& options = {}) const { return RowStream(*this, options); }

 private:
  Shared<MappableOp> input_;
  Function function_;
  std::uint64_t key_;   // a hash of the op's seed and name
  std::uint64_t seed_;  // key_, varied if an earlier op in the chain has the same key
  std::string name_;
  Drops drops_;
};

}  // namespace penstock::ops
