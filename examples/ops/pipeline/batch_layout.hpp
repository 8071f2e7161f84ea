// BatchLayout: the columns of one of a BatchOp's batches, and how a row is written into them.
//
// Once it is made, many threads may write different rows at once.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "ops/pipeline/batch_op.hpp"
#include "ops/pipeline/channel.hpp"

namespace penstock::ops {

class BatchLayout {
 public:
  /// Describes a batch of info.rows rows in `info`. `known` has its first row, and all of them if
  /// they are padded. Throws std::invalid_argument if an image cannot be normalized.
  void make(const BatchOp& batches, std::span<const TensorRow> known, BatchInfo& info);

  /// The size in bytes of each column.
  std::span<const std::size_t> sizes() const noexcept { return sizes_; }

  /// Writes the batch's row `index` into its columns' memory and `info`. Throws
  /// std::invalid_argument, naming the column and the rows, if it does not fit the first.
  void write(const TensorRow& row, std::size_t index, std::span<const std::span<std::byte>> memory,
             BatchInfo& info) const;

 private:
  struct ColumnLayout {
    TensorSpec spec;     // of a row, once it is padded
    std::size_t stride;  // its bytes in the batch
    bool is_normalized;
    std::optional<double> pad;
    std::uint64_t model;  // the id of the row that decided the type
    std::optional<std::uint64_t> pad_bits = std::nullopt;
  };

  void write_unequal(const TensorRow& row, std::size_t column, std::byte* out) const;
  void pad(const Tensor& tensor, std::size_t column, std::byte* out) const;
  [[noreturn]] void refuse(const TensorRow& row, std::uint64_t model,
                           const std::string& cause) const;

  const BatchOp* batches_ = nullptr;
  const Schema* schema_ = nullptr;
  std::uint64_t first_id_ = 0;
  std::vector<ColumnLayout> layouts_;
  std::vector<std::size_t> sizes_;
};

}  // namespace penstock::ops
