#include "ops/pipeline/collator.hpp"

#include <string>
#include <utility>

#include "ops/core/text.hpp"

namespace penstock::ops {
namespace {

// The error's "PATH: CAUSE" if it is a DataError, and otherwise nullopt.
std::optional<std::string> skip_reason_for(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const DataError& fault) {
    return fault.what();
  } catch (...) {
    return std::nullopt;
  }
}

}  // namespace

PendingBatches Collator::add(std::unique_ptr<PendingBatch> loaded, const Worker& worker) {
  if (loaded->info.rows == 0) {
    end_epoch(worker);
  } else {
    add_rows(loaded->rows());
  }
  loaded->reset();
  spare_ = std::move(loaded);
  return std::exchange(complete_, {});
}

void Collator::add_rows(std::span<TensorRow> rows) {
  const std::optional<std::uint64_t> count = batches_.options().count;
  for (TensorRow& row : rows) {
    if (!take(row)) return end_with(row.error);
    ++next_.position;
    if (!is_complete()) continue;
    if (count == next_.batch + 2) {
      held_ = seal();
    } else {
      cut();
    }
  }
  if (open_->info.rows != 0) release_held();
}

void Collator::end_epoch(const Worker& worker) {
  end_batch();
  try {
    if (batches_.options().count) complete_count(worker);
  } catch (...) {
    return end_with(std::current_exception());
  }
  if (next_.batch == 0 && batches_.size() != 0 && skip_reason_) return end_with(nothing_left());
  cut();
  next_ = {next_.epoch + 1, 0, 0};
  complete_.back()->info.next = next_;
  last_good_.reset();
  skip_reason_.reset();
}

// False if the row ends the run.
bool Collator::take(TensorRow& row) {
  if (row.error) {
    skip_reason_ = on_error_ == OnError::skip ? skip_reason_for(row.error) : std::nullopt;
    if (skip_reason_) open_->info.skipped.push_back(*skip_reason_);
    return skip_reason_.has_value();
  }
  if (row.empty()) return true;
  if (open_->info.rows == open_->store.size()) open_->store.emplace_back();
  std::swap(open_->store[open_->info.rows], row);
  ++open_->info.rows;
  last_good_ = next_.position;
  return true;
}

// With a fixed count, a batch that has no row at its end goes on until it gets one.
bool Collator::is_complete() const noexcept {
  const BatchOptions& options = batches_.options();
  const std::size_t rows = open_->info.rows;
  return rows == options.size ||
         (options.count && rows != 0 && next_.position >= batches_.start_of(next_.batch + 1));
}

// Other ranks make this many batches, and would wait for ever for one that is missing here.
void Collator::complete_count(const Worker& worker) {
  if (held_ && held_->info.rows > 1) {
    --held_->info.rows;
    held_->info.next.position = *last_good_;
    (void)take(held_->store[held_->info.rows]);
    cut();
  }
  release_held();
  while (next_.batch < batches_.size()) {
    if (!repeat_a_row(worker)) std::rethrow_exception(nothing_left());
    cut();
  }
}

// Loads the latest good row again. A run that was resumed after that row searches backwards for it.
bool Collator::repeat_a_row(const Worker& worker) {
  if (next_.batch == 0) return false;
  for (std::uint64_t end = last_good_ ? *last_good_ + 1 : next_.position; end != 0; --end) {
    TensorRow row;
    batches_.input().load(next_.epoch, end - 1, {&row, 1}, worker);
    if (row.empty()) continue;
    (void)take(row);
    last_good_ = end - 1;
    open_->info.is_repeat = true;
    return true;
  }
  return false;
}

std::exception_ptr Collator::nothing_left() const {
  return std::make_exception_ptr(DataError(formatted("epoch {}", next_.epoch),
                                           "nothing is left after skipping the bad rows, such as " +
                                               skip_reason_.value_or("those dropped")));
}

void Collator::end_batch() {
  if (batches_.options().drop_last) {
    for (TensorRow& row : open_->rows()) row.clear();
    open_->info.rows = 0;
  }
  if (open_->info.rows != 0) cut();
}

void Collator::end_with(std::exception_ptr error) {
  end_batch();
  open_->info.error = std::move(error);
  cut();
}

void Collator::cut() {
  release_held();
  complete_.push_back(seal());
}

// Stamps the open batch with its epoch and index, returns it, and opens another.
std::unique_ptr<PendingBatch> Collator::seal() {
  BatchInfo& info = open_->info;
  info.epoch = next_.epoch;
  info.index = next_.batch;
  if (info.rows != 0) ++next_.batch;
  info.next = next_;
  return std::exchange(open_, spare_ ? std::move(spare_) : std::make_unique<PendingBatch>());
}

void Collator::release_held() {
  if (held_) complete_.push_back(std::move(held_));
}

}  // namespace penstock::ops
