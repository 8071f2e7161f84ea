// Collator: cuts rows, as they come in order, into a BatchOp's batches. Part of the Engine.
//
// It is for runs whose batches are known only from their rows: rows may be dropped, skipped or
// padded. One thread at a time calls it.
#pragma once

#include <optional>
#include <string>

#include "ops/pipeline/pending_batch.hpp"

namespace penstock::ops {

class Collator {
 public:
  Collator(const BatchOp& batches, const RunOptions& options)
      : batches_(batches), on_error_(options.on_error), next_(options.start) {}

  /// Takes the next rows or, if there are none, ends the epoch. Returns the batches that are then
  /// complete. If the last has an error, the run ends with it.
  PendingBatches add(std::unique_ptr<PendingBatch> loaded, const Worker& worker);

 private:
  void add_rows(std::span<TensorRow> rows);
  void end_epoch(const Worker& worker);
  bool take(TensorRow& row);
  bool is_complete() const noexcept;
  void complete_count(const Worker& worker);
  bool repeat_a_row(const Worker& worker);
  std::exception_ptr nothing_left() const;
  void end_batch();
  void end_with(std::exception_ptr error);
  void cut();
  std::unique_ptr<PendingBatch> seal();
  void release_held();

  const BatchOp& batches_;
  OnError on_error_;
  Progress next_;
  std::unique_ptr<PendingBatch> open_ = std::make_unique<PendingBatch>();
  std::unique_ptr<PendingBatch> spare_;
  PendingBatches complete_;

  // With a fixed count, the last batch but one waits here until the last is known to have a row.
  std::unique_ptr<PendingBatch> held_;
  std::optional<std::uint64_t> last_good_;  // the position of this epoch's latest good row
  std::optional<std::string> skip_reason_;  // why this epoch's latest skipped row was skipped
};

}  // namespace penstock::ops
