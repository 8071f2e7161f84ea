#include "ops/batch_op.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>

#include "ops/normalize.hpp"
#include "ops/text.hpp"

namespace penstock::ops {
namespace {

std::string to_string(const TensorRow& row) {
  return '(' + joined(row, [](const Tensor& column) { return to_string(column.spec()); }) + ')';
}

// Shuffled rows lie far apart, and are too short for the processor to see them coming.
void prefetch(std::span<const std::byte> bytes) noexcept {
  constexpr std::size_t line = 64;
  constexpr std::size_t most = 1024;
  for (std::size_t at = 0; at < std::min(bytes.size(), most); at += line)
    __builtin_prefetch(&bytes[at]);
}

}  // namespace

BatchOp::BatchOp(Shared<MappableOp> input, const BatchOptions& options)
    : input_(std::move(input)), options_(options) {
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

void BatchOp::describe(std::span<const TensorRow> rows, std::vector<TensorSpec>& columns) const {
  const TensorRow& model = rows.front();
  for (const TensorRow& row : rows) {
    if (!std::ranges::equal(row, model, {}, &Tensor::spec, &Tensor::spec)) {
      throw std::invalid_argument("cannot batch " + input_->name_of(row.id) + ", " +
                                  to_string(row) + ", with rows of " + to_string(model));
    }
  }
  columns.reserve(model.size());
  for (const Tensor& tensor : model) {
    const TensorSpec one =
        options_.normalize && columns.empty() ? normalized(tensor.spec()) : tensor.spec();
    columns.push_back({one.type, one.shape.stacked(rows.size())});
  }
}

void BatchOp::write(std::span<const TensorRow> rows, std::size_t column,
                    std::span<std::byte> out) const noexcept {
  constexpr std::size_t ahead = 3;
  const std::size_t stride = out.size() / rows.size();
  for (std::size_t i = 0; stride != 0 && i < rows.size(); ++i) {
    if (i + ahead < rows.size()) prefetch(rows[i + ahead][column].bytes());
    const Tensor& tensor = rows[i][column];
    std::byte* const to = &out[i * stride];
    if (options_.normalize && column == 0) {
      normalize(tensor, std::start_lifetime_as_array<float>(to, stride / sizeof(float)));
    } else {
      std::memcpy(to, tensor.bytes().data(), stride);
    }
  }
}

}  // namespace penstock::ops
