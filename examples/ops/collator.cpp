#include "ops/collator.hpp"

#include <string>
#include <utility>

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
  const std::optional<std::uint64_t> count = batches_.options().count;
  for (TensorRow& row : rows) {
    if (!take(row)) {
      end_with(row.error, cuts);
      return false;
    }
    ++next_.position;
    if (!is_complete()) continue;
    if (count == next_.batch + 2) {
      seal();
      std::swap(open_, held_);
    } else {
      cut(cuts);
    }
  }
  if (open_.info.rows != 0) release_held(cuts);
  return true;
}

void Collator::end_epoch(Cuts& cuts, const Worker& worker) {
  try {
    batches_.input().flush();
    end_batch(cuts);
    if (batches_.options().count) complete_count(cuts, worker);
  } catch (...) {
    return end_with(std::current_exception(), cuts);
  }
  if (next_.batch == 0 && batches_.size() != 0 && skip_reason_)
    return end_with(nothing_left(next_.epoch, *skip_reason_), cuts);
  cut(cuts);
  next_ = {next_.epoch + 1, 0, 0};
  cuts.all[cuts.count - 1].info.next = next_;
  last_good_.reset();
  skip_reason_.reset();
}

// False if the row stops the stream.
bool Collator::take(TensorRow& row) {
  if (row.error) {
    skip_reason_ = excuse(row, on_error_);
    if (skip_reason_) open_.info.skipped.push_back(*skip_reason_);
    return skip_reason_.has_value();
  }
  if (row.empty()) return true;
  if (open_.info.rows == open_.store.size()) open_.store.emplace_back();
  TensorRow& place = open_.store[open_.info.rows++];
  place.swap(row);
  place.id = row.id;
  last_good_ = next_.position;
  return true;
}

// With a fixed count, a batch that has no row at its end goes on until it gets one.
bool Collator::is_complete() const noexcept {
  const BatchOptions& options = batches_.options();
  return open_.info.rows == options.size || (options.count && open_.info.rows != 0 &&
                                             next_.position >= batches_.start_of(next_.batch + 1));
}

// Other ranks make this many batches, and would wait for ever for one that is missing here.
void Collator::complete_count(Cuts& cuts, const Worker& worker) {
  if (held_.info.rows > 1) {
    --held_.info.rows;
    held_.info.next.position = *last_good_;
    (void)take(held_.store[held_.info.rows]);
    cut(cuts);
  }
  release_held(cuts);
  while (next_.batch < batches_.size()) {
    if (!repeat_a_row(worker)) {
      std::rethrow_exception(nothing_left(next_.epoch, skip_reason_.value_or("those dropped")));
    }
    cut(cuts);
  }
}

// The latest good row is loaded again. A run that was resumed after it has to look for it.
bool Collator::repeat_a_row(const Worker& worker) {
  if (next_.batch == 0) return false;
  for (std::uint64_t end = last_good_ ? *last_good_ + 1 : next_.position; end != 0; --end) {
    TensorRow row;
    batches_.input().load(next_.epoch, end - 1, {&row, 1}, worker);
    if (row.empty()) continue;
    (void)take(row);
    last_good_ = end - 1;
    open_.info.is_repeat = true;
    return true;
  }
  return false;
}

void Collator::end_batch(Cuts& cuts) {
  if (batches_.options().drop_last) open_.info.rows = 0;
  if (open_.info.rows != 0) cut(cuts);
}

void Collator::end_with(std::exception_ptr error, Cuts& cuts) {
  end_batch(cuts);
  open_.info.error = std::move(error);
  cut(cuts);
}

void Collator::cut(Cuts& cuts) {
  release_held(cuts);
  seal();
  emit(open_, cuts);
}

// Gives the open batch its place in the run.
void Collator::seal() {
  open_.info.epoch = next_.epoch;
  open_.info.index = next_.batch;
  if (open_.info.rows != 0) ++next_.batch;
  open_.info.next = next_;
}

void Collator::release_held(Cuts& cuts) {
  if (held_.info.rows != 0) emit(held_, cuts);
}

void Collator::emit(Cut& cut, Cuts& cuts) {
  if (cuts.count == cuts.all.size()) cuts.all.emplace_back();
  std::swap(cut, cuts.all[cuts.count++]);
  cut.info = {};
}

}  // namespace penstock::ops
