// Collator: cuts rows, as they come in order, into a BatchOp's batches. Part of DataQueueOp.
#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ops/batch_op.hpp"
#include "ops/channel.hpp"

namespace penstock::ops {

/// A batch to be written, or without rows an epoch's end or an error.
struct Cut {
  std::span<const TensorRow> rows() const noexcept { return std::span(store).first(info.rows); }

  BatchInfo info;
  std::vector<TensorRow> store;  // those past info.rows are kept for their memory
};

/// A worker's cuts. It reuses them, so that a steady stream allocates little.
struct Cuts {
  /// Once they are written. Their rows go where the next ones will be loaded, to be freed one by
  /// one as those are made. Freed all at once, their memory would go back to the system.
  void recycle(std::span<TensorRow> rows) noexcept;

  std::deque<Cut> all;
  std::size_t count = 0;
};

class Collator {
 public:
  Collator(const BatchOp& batches, const RunOptions& options) noexcept
      : batches_(batches), on_error_(options.on_error), next_(options.start) {}

  /// Takes the next rows, leaving spent ones in their place, and adds the cuts that they complete.
  /// False if the last of those is an error, which ends the stream.
  bool add(std::span<TensorRow> rows, Cuts& cuts);

  /// Adds the epoch's last cuts, and its end or an error.
  void end_epoch(Cuts& cuts, const Worker& worker);

 private:
  bool take(TensorRow& row);
  bool is_complete() const noexcept;
  void complete_count(Cuts& cuts, const Worker& worker);
  bool repeat_a_row(const Worker& worker);
  void end_batch(Cuts& cuts);
  void end_with(std::exception_ptr error, Cuts& cuts);
  void cut(Cuts& cuts);
  void seal();
  void release_held(Cuts& cuts);
  static void emit(Cut& cut, Cuts& cuts);

  const BatchOp& batches_;
  OnError on_error_;
  Progress next_;
  Cut open_;

  // With a fixed count, the last batch but one waits here until the last is known to have a row.
  Cut held_;
  std::optional<std::uint64_t> last_good_;  // the position of this epoch's latest good row
  std::optional<std::string> skip_reason_;  // of this epoch's latest skipped row
};

}  // namespace penstock::ops
