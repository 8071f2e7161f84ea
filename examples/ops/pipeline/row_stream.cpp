#include "ops/pipeline/row_stream.hpp"

#include <string>
#include <utility>

namespace penstock::ops {

RowStream::RowStream(Shared<MappableOp> op, const RunOptions& options, std::size_t consumers,
                     std::size_t ahead)
    : single_rows_(std::move(op), {.size = 1}),
      rows_(1, consumers, ahead * options.workers.value_or(usable_cores())),
      outlet_(rows_, options.on_skip),
      runner_(single_rows_, options, Placement::collated, outlet_, rows_) {}

Result<TensorRow> RowStream::pop(std::size_t consumer, const Wait& wait) {
  Result<TensorRow> row = rows_.pop(consumer, wait);
  if (row) checked(*row);
  return row;
}

TensorRow& RowStream::checked(TensorRow& row) {
  if (!row.error) return row;
  runner_.fail(row.error);
  std::rethrow_exception(row.error);
}

Status RowStream::RowOutlet::open(PendingBatch& batch, std::span<TensorRow> known,
                                  const Wait& wait) {
  for (const std::string& reason : std::exchange(batch.info.skipped, {})) on_skip(reason);
  if (batch.info.error) {
    TensorRow failed;
    failed.error = batch.info.error;
    return rows.push(0, std::move(failed), wait);
  }
  if (known.empty()) return rows.end_epoch(0, wait);
  for (Tensor& tensor : known[0]) tensor.own();
  return rows.push(0, std::move(known[0]), wait);
}

}  // namespace penstock::ops
