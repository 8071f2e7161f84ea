#include "ops/collator.hpp"

#include <string>
#include <utility>

#include "ops/text.hpp"

namespace penstock::ops {

void Cuts::recycle(std::span<TensorRow> rows) noexcept {
  auto place = rows.begin();
  for (Cut& cut : all) {
    for (TensorRow& spent : cut.store) {
      while (place != rows.end() && !place->empty()) ++place;
      if (place == rows.end()) return;
      place->swap(spent);
    }
  }
}

bool Collator::add(std::span<TensorRow> rows, Cuts& cuts) {
  const BatchOptions& options = batches_.options();
  std::exception_ptr error;
  for (TensorRow& row : rows) {
    if (!take(row)) {
      error = row.error;
      break;
    }
    ++next_.position;
    if (options.count ? next_.position != batches_.end_of_batch(next_.position - 1)
                      : open_.info.rows != options.size) {
      continue;
    }
    if (open_.info.rows == 0) {
      error = std::make_exception_ptr(
          std::runtime_error(formatted("every row of batch {} is bad or dropped, such as {}, so "
                                       "this rank would have fewer batches than the others",
                                       next_.batch, batches_.input().name_of(row.id))));
      break;
    }
    cut(cuts);
  }
  if (!error) return true;
  end_batch(cuts);
  open_.info.error = error;
  cut(cuts);
  return false;
}

void Collator::end_epoch(Cuts& cuts) {
  end_batch(cuts);
  cut(cuts);
  next_ = cuts.all[cuts.count - 1].info.next = {next_.epoch + 1, 0, 0};
}

// False if the row stops the stream.
bool Collator::take(TensorRow& row) {
  if (row.error) {
    const std::optional<std::string> reason = excuse(row, on_error_);
    if (reason) open_.info.skipped.push_back(*reason);
    return reason.has_value();
  }
  if (row.empty()) return true;
  if (open_.info.rows == open_.store.size()) open_.store.emplace_back();
  TensorRow& place = open_.store[open_.info.rows++];
  place.swap(row);
  place.id = row.id;
  return true;
}

void Collator::end_batch(Cuts& cuts) {
  if (batches_.options().drop_last) open_.info.rows = 0;
  if (open_.info.rows != 0) cut(cuts);
}

void Collator::cut(Cuts& cuts) {
  open_.info.epoch = next_.epoch;
  open_.info.index = next_.batch;
  if (open_.info.rows != 0) ++next_.batch;
  open_.info.next = next_;
  if (cuts.count == cuts.all.size()) cuts.all.emplace_back();
  std::swap(open_, cuts.all[cuts.count++]);
  open_.info = {};
}

}  // namespace penstock::ops
