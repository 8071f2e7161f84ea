// RowStream: workers that load an op's rows and deliver them in order, epoch after epoch.
//
// Every epoch ends with end_of_epoch, and the last is followed by closed. The rows own their bytes.
// A row's error is thrown by pop() at its place, and from then on to every consumer. Destroying
// the stream stops the workers.
#pragma once

#include <cstddef>
#include <penstock/task_group.hpp>
#include <ranges>

#include "ops/db_connector.hpp"
#include "ops/op.hpp"

namespace penstock::ops {

class RowStream {
 public:
  /// The j-th row of an epoch goes to consumer j % consumers. Each worker may be `ahead` rows
  /// ahead. Skipped rows are reported by the workers, one at a time.
  explicit RowStream(Shared<MappableOp> op, const RunOptions& options = {},
                     std::size_t consumers = 1, std::size_t ahead = 64);

  Result<TensorRow> pop(std::size_t consumer = 0, const Wait& wait = {});

  /// A range over the next epoch.
  auto epoch(std::size_t consumer = 0) {
    return rows_.consumer(consumer) |
           std::views::transform([this](TensorRow& row) -> TensorRow& { return checked(row); });
  }

  Stats stats() const noexcept { return rows_.stats(); }
  void cancel() noexcept { workers_.cancel(); }

 private:
  void work(const Worker& worker);
  Status deliver(std::size_t me, std::uint64_t epoch, TensorRow& row);
  TensorRow& checked(TensorRow& row);

  const Shared<MappableOp> op_;
  const RunOptions options_;
  std::mutex reporting_;
  std::uint64_t skip_epoch_ = 0, skips_ = 0;  // under it; the workers fill one epoch at a time
  DbConnector rows_;
  TaskGroup workers_;
};

}  // namespace penstock::ops
