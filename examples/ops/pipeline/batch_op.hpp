// BatchOp: consecutive rows of another op, stacked along a new first axis. DataQueueOp runs it.
//
// The rows of one batch must agree in their columns' names and types and, unless they are padded,
// shapes; batches need not. No batch spans two epochs. Later rows fill in for dropped and skipped
// ones, so only an epoch's last batch is short, unless the number of batches is fixed.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include "ops/image/normalize.hpp"
#include "ops/pipeline/mappable_op.hpp"

namespace penstock::ops {

struct BatchOptions {
  bool pads() const noexcept { return pad || !column_pads.empty(); }

  std::size_t size = 64;
  bool drop_last = false;  ///< leave out an epoch's last batch if it is short
  bool normalize = false;  ///< images become floats, with their channels first

  /// A fixed number of batches in each epoch. The last two share their rows if they must. A dropped
  /// or skipped row leaves its batch short. A batch that would be empty takes a row from its
  /// neighbour or, if that has none to spare, repeats one.
  std::optional<std::uint64_t> count = std::nullopt;

  Normalization normalization = {};

  /// The value that pads rows, at the end of each axis, to the batch's longest.
  std::optional<double> pad = std::nullopt;
  std::map<std::string, double> column_pads = {};  ///< pad values for the columns with these names

  bool with_index = false;  ///< a further column has the rows' ids, as int64
};

class BatchOp final : public Op {
 public:
  BatchOp(Shared<MappableOp> input, const BatchOptions& options);

  std::string_view name() const override { return "BatchOp"; }
  const MappableOp& input() const noexcept { return *input_; }
  const BatchOptions& options() const noexcept { return options_; }
  const Normalizer& normalizer() const noexcept { return normalizer_; }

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

 private:
  Shared<MappableOp> input_;
  BatchOptions options_;
  Normalizer normalizer_;
  std::uint64_t size_ = 0;
  std::uint64_t rows_ = 0;
};

}  // namespace penstock::ops
