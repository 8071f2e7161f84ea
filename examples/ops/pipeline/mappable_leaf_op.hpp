// MappableLeafOp: a source's rows in a sampler's order.
#pragma once

#include "ops/pipeline/mappable_op.hpp"
#include "ops/pipeline/row_stream.hpp"
#include "ops/sampling/sampler.hpp"
#include "ops/sources/source.hpp"

namespace penstock::ops {

class MappableLeafOp final : public MappableOp {
 public:
  MappableLeafOp(Shared<Source> source, Shared<Sampler> sampler) noexcept
      : source_(std::move(source)), sampler_(std::move(sampler)) {}

  /// In the source's own order.
  explicit MappableLeafOp(const Shared<Source>& source);

  std::string_view name() const override { return "MappableLeafOp"; }
  std::uint64_t size() const override { return sampler_->size(); }
  std::string name_of(std::uint64_t id) const override { return source_->name_of(id); }
  std::size_t best_run() const override { return source_->best_run(); }
  bool may_drop() const override { return false; }
  const MappableOp* sequential_leaf() const override {
    return source_->is_sequential() ? this : nullptr;
  }
  void flush() const override { source_->flush(); }
  void load(std::uint64_t epoch, std::uint64_t first, std::span<TensorRow> rows,
            const Worker& worker) const override;

  /// Starts workers that load this op's rows.
  RowStream run(const RunOptions& options = {}) const { return RowStream(*this, options); }

 private:
  void sample(std::uint64_t epoch, std::uint64_t first, std::span<TensorRow> rows) const;

  Shared<Source> source_;
  Shared<Sampler> sampler_;
};

}  // namespace penstock::ops
