#include "ops/row_stream.hpp"

#include <string>

#include "ops/text.hpp"

namespace penstock::ops {

RowStream::RowStream(Shared<MappableOp> op, const RunOptions& options, std::size_t consumers,
                     std::size_t ahead)
    : op_(std::move(op)),
      options_(options),
      rows_(options.workers, consumers, ahead, Deal::on_demand) {
  options.start.require_within(op_->size());
  workers_.watch(rows_);
  for (std::size_t me = 0; me < options.workers; ++me) {
    workers_.spawn(formatted("rows {}", me), [this, me](std::stop_token stop) {
      work({std::move(stop), static_cast<int>(me), options_.timeline});
    });
  }
}

Result<TensorRow> RowStream::pop(std::size_t consumer, const Wait& wait) {
  Result<TensorRow> row = rows_.pop(consumer, wait);
  if (row) checked(*row);
  return row;
}

TensorRow& RowStream::checked(TensorRow& row) {
  if (!row.error) return row;
  workers_.fail(row.error);
  std::rethrow_exception(row.error);
}

void RowStream::work(const Worker& worker) {
  const auto me = static_cast<std::size_t>(worker.id);
  const std::uint64_t size = op_->size();
  for (Progress at = options_.start; at.epoch < options_.epochs; at = {at.epoch + 1, 0, 0}) {
    for (;;) {
      const Result<std::uint64_t> claimed = rows_.claim(me);
      if (!claimed) return;
      if (at.position + *claimed >= size) break;
      TensorRow row;
      op_->load(at.epoch, at.position + *claimed, {&row, 1}, worker);
      if (deliver(me, at.epoch, row) != Status::ok) return;
    }
    op_->flush();
    if (rows_.end_epoch(me) != Status::ok) return;
  }
  rows_.close(me);
}

Status RowStream::deliver(std::size_t me, std::uint64_t epoch, TensorRow& row) {
  if (const std::optional<std::string> reason = excuse(row, options_.on_error)) {
    const std::lock_guard lock(reporting_);
    options_.on_skip(*reason);
    if (std::exchange(skip_epoch_, epoch) != epoch) skips_ = 0;
    ++skips_;
    row.error = skips_ == op_->size() ? nothing_left(epoch, *reason) : nullptr;
  }
  for (Tensor& tensor : row) tensor.own();
  return row.empty() && !row.error ? rows_.skip(me) : rows_.push(me, std::move(row));
}

}  // namespace penstock::ops
