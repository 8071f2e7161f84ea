// Planner: cuts a run's positions into batches, as if no row were dropped. Part of the Engine.
#pragma once

#include <cstdint>

#include "ops/pipeline/pending_batch.hpp"

namespace penstock::ops {

/// When a row's place in its batch is known.
enum class Placement {
  beforehand,  ///< workers write their rows straight into the batch's slot
  collated,    ///< only once all the rows before it are loaded
};

/// Placement::beforehand if no row can be dropped, skipped or padded, and otherwise collated.
Placement placement_for(const BatchOp& batches, const RunOptions& options);

class Planner {
 public:
  /// Throws std::out_of_range if the start is past an epoch's end.
  Planner(const BatchOp& batches, const RunOptions& options, Placement placement);

  bool is_finished() const noexcept { return next_.epoch >= epochs_; }
  std::uint64_t rows_left_in_epoch() const noexcept { return end_ - next_.position; }

  /// Sets up `batch` as the next batch or, with no rows left, as the epoch's end marker.
  void plan(PendingBatch& batch);

 private:
  void begin_epoch() noexcept;

  const BatchOp& batches_;
  const std::uint64_t epochs_;
  const Placement placement_;
  Progress next_;
  std::uint64_t end_ = 0;  // one past the last position that this epoch loads
};

}  // namespace penstock::ops
