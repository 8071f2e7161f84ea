// RowStream: workers that load an op's rows and deliver them in order, epoch after epoch.
//
// Every epoch ends with end_of_epoch, and the last is followed by closed. The rows own their bytes.
// A row's error is thrown by pop() at its place, and from then on to every consumer. Destroying
// the stream stops the workers.
#pragma once

#include <cstddef>
#include <ranges>

#include "ops/pipeline/db_connector.hpp"
#include "ops/pipeline/engine.hpp"

namespace penstock::ops {

class RowStream {
 public:
  /// The j-th row of an epoch goes to consumer j % consumers. Up to `ahead` rows per worker are
  /// buffered. Skipped rows are reported by the workers, one at a time.
  explicit RowStream(Shared<MappableOp> op, const RunOptions& options = {},
                     std::size_t consumers = 1, std::size_t ahead = 64);

  Result<TensorRow> pop(std::size_t consumer = 0, const Wait& wait = {});

  /// A range over the next epoch.
  auto epoch(std::size_t consumer = 0) {
    return rows_.consumer(consumer) |
           std::views::transform([this](TensorRow& row) -> TensorRow& { return checked(row); });
  }

  Stats stats() const noexcept { return rows_.stats(); }
  void cancel() noexcept { runner_.cancel(); }

 private:
  struct RowOutlet final : Outlet {
    RowOutlet(DbConnector& connector, OnSkip report)
        : rows(connector), on_skip(std::move(report)) {}
    Status open(PendingBatch& batch, std::span<TensorRow> known, const Wait& wait) override;
    void close() override { rows.close(); }

    DbConnector& rows;
    OnSkip on_skip;
  };

  TensorRow& checked(TensorRow& row);

  const BatchOp single_rows_;
  DbConnector rows_;
  RowOutlet outlet_;
  Runner runner_;
};

}  // namespace penstock::ops
