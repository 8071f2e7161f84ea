#include "ops/pipeline/batch_op.hpp"

#include <algorithm>

#include "ops/core/text.hpp"

namespace penstock::ops {

BatchOp::BatchOp(Shared<MappableOp> input, const BatchOptions& options)
    : input_(std::move(input)), options_(options), normalizer_(options.normalization) {
  if (options.size == 0) throw std::invalid_argument("a batch's size must not be 0");
  const std::uint64_t all = input_->size();
  const std::uint64_t full = all / options.size;
  const std::uint64_t needed = full + (all % options.size != 0 ? 1 : 0);
  size_ = options.count.value_or(options.drop_last ? full : needed);
  rows_ = options.drop_last ? size_ * options.size : all;
  if (options.drop_last ? size_ > full : size_ < needed || size_ > std::min(full + 1, all)) {
    throw std::invalid_argument(
        formatted("{} rows do not make {} batches of {}", all, size_, options.size));
  }
}

std::uint64_t BatchOp::start_of(std::uint64_t batch) const noexcept {
  if (batch >= size_) return rows_;
  const std::uint64_t start = batch * options_.size;
  return start == rows_ ? rows_ - options_.size / 2 : start;  // the last two may share
}

}  // namespace penstock::ops
