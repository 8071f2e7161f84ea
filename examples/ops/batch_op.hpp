// BatchOp: consecutive rows of another op, stacked along a new first axis. DataQueueOp runs it.
//
// The rows of one batch must agree in their columns' types and shapes; batches need not. No batch
// spans two epochs. Later rows fill in for dropped and skipped ones, so only an epoch's last batch
// is short, unless the number of batches is fixed.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "ops/op.hpp"

namespace penstock::ops {

struct BatchOptions {
  std::size_t size = 64;
  bool drop_last = false;  ///< leave out an epoch's last batch if it is short
  bool normalize = false;  ///< the first column becomes float32 in [0, 1], channels first

  /// Exactly this many in each epoch. The last two share their rows if they must. A dropped or
  /// skipped row leaves its batch short. A batch that would be empty takes a row from its
  /// neighbour or, if that has none to spare, repeats one.
  std::optional<std::uint64_t> count = std::nullopt;
};

class BatchOp final : public Op {
 public:
  BatchOp(Shared<MappableOp> input, const BatchOptions& options);

  std::string_view name() const override { return "BatchOp"; }
  const MappableOp& input() const noexcept { return *input_; }
  const BatchOptions& options() const noexcept { return options_; }

  /// The same batches, with their images as they are in the rows.
  BatchOp without_normalizing() const {
    BatchOp plain = *this;
    plain.options_.normalize = false;
    return plain;
  }

  /// The batches and rows of each epoch, if no row is dropped or skipped.
  std::uint64_t size() const noexcept { return size_; }
  std::uint64_t rows() const noexcept { return rows_; }

  /// The position at which this batch begins, if no row is dropped or skipped.
  std::uint64_t start_of(std::uint64_t batch) const noexcept;

  /// The columns of a batch of these rows. Throws std::invalid_argument, naming the row, if they
  /// disagree.
  void describe(std::span<const TensorRow> rows, std::vector<TensorSpec>& columns) const;

  /// Writes one of those columns.
  void write(std::span<const TensorRow> rows, std::size_t column,
             std::span<std::byte> out) const noexcept;

 private:
  Shared<MappableOp> input_;
  BatchOptions options_;
  std::uint64_t size_ = 0;
  std::uint64_t rows_ = 0;
};

}  // namespace penstock::ops
