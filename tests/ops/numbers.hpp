// A source whose rows are their own ids, and what a run of it delivers.
#pragma once

#include <functional>
#include <vector>

#include "ops/pipeline/data_queue_op.hpp"
#include "ops/sources/source.hpp"

namespace penstock::ops {

using Values = std::vector<std::int64_t>;

struct Numbers final : Source {
  explicit Numbers(std::uint64_t rows, std::function<void(std::uint64_t, TensorRow&)> meddle = {})
      : rows_(rows), meddle_(std::move(meddle)) {}

  std::uint64_t size() const override { return rows_; }
  void load(std::uint64_t id, TensorRow& row) const override {
    row.push_back(Tensor::scalar(static_cast<std::int64_t>(id)));
    if (meddle_) meddle_(id, row);
  }

 private:
  std::uint64_t rows_;
  std::function<void(std::uint64_t, TensorRow&)> meddle_;
};

/// The batches of the next epoch, appended to `batches` even if it throws.
inline void drain(DataQueueOp<>& feed, std::vector<Values>& batches) {
  while (const auto batch = feed.pop()) {
    const auto values = batch->device<std::int64_t>(0);
    batches.emplace_back(values.begin(), values.end());
  }
}

inline std::vector<Values> batches_of(const BatchOp& op, const RunOptions& options = {}) {
  DataQueueOp feed(op, options);
  std::vector<Values> batches;
  drain(feed, batches);
  return batches;
}

}  // namespace penstock::ops
