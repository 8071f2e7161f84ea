#include "ops/pipeline/planner.hpp"

#include <algorithm>
#include <stdexcept>

#include "ops/core/text.hpp"

namespace penstock::ops {

// A run that skipped rows may have left a fixed count of batches out of step with its positions.
Placement placement_for(const BatchOp& batches, const RunOptions& options) {
  const bool is_in_step =
      !batches.options().count || options.start.position == batches.start_of(options.start.batch);
  return options.on_error == OnError::fail && !batches.input().may_drop() &&
                 !batches.options().pads() && is_in_step
             ? Placement::beforehand
             : Placement::collated;
}

Planner::Planner(const BatchOp& batches, const RunOptions& options, Placement placement)
    : batches_(batches), epochs_(options.epochs), placement_(placement), next_(options.start) {
  begin_epoch();
  if (next_.position > end_) {
    throw std::out_of_range(
        formatted("cannot start at position {} of an epoch with {}", next_.position, end_));
  }
}

// With drop_last, rows past the last whole batch are loaded only to fill in for dropped ones.
void Planner::begin_epoch() noexcept {
  const BatchOptions& options = batches_.options();
  end_ = options.count ? batches_.rows() : batches_.input().size();
  if (options.drop_last && placement_ == Placement::beforehand && next_.position <= end_)
    end_ -= rows_left_in_epoch() % options.size;
}

void Planner::plan(PendingBatch& batch) {
  BatchInfo& info = batch.info;
  info.epoch = next_.epoch;
  info.index = next_.batch;
  info.rows = std::min<std::uint64_t>(batches_.options().size, rows_left_in_epoch());
  if (batches_.options().count && placement_ == Placement::beforehand)
    info.rows = batches_.start_of(next_.batch + 1) - next_.position;
  batch.first = next_.position;
  if (batch.store.size() < info.rows) batch.store.resize(info.rows);

  if (info.rows == 0) {
    next_ = {next_.epoch + 1, 0, 0};
    begin_epoch();
  } else {
    next_ = {next_.epoch, next_.position + info.rows, next_.batch + 1};
  }
  info.next = next_;
}

}  // namespace penstock::ops
