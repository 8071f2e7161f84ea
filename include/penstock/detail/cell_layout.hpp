// Where the cells of a ring lie, if neighbours are used by different threads at the same time.
//
// Neighbours are on consecutive cache lines, so they share none, and a thread that walks them is
// prefetched for. A ring with more cells than lines goes round the lines again, one cell further
// in.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

#include "storage.hpp"

namespace penstock::detail {

class CellLayout {
 public:
  /// `cell_size` is a multiple of the cells' alignment.
  CellLayout(std::size_t cells, std::size_t cell_size) noexcept
      : cell_size_(cell_size), row_size_(round_up(cell_size, line)) {
    const std::size_t in_a_row = row_size_ / cell_size;
    const std::size_t rows = std::max((cells + in_a_row - 1) / in_a_row, std::min(cells, 128UZ));
    row_bits_ = std::countr_zero(std::bit_ceil(rows));
    rows_in_use_ = std::min(cells, std::bit_ceil(rows));
  }

  std::size_t rows() const noexcept { return rows_in_use_; }
  std::size_t row_size() const noexcept { return row_size_; }

  std::size_t offset(std::size_t index) const noexcept {
    const std::size_t column = index >> row_bits_;
    const std::size_t row = index - (column << row_bits_);
    return row * row_size_ + column * cell_size_;
  }

 private:
  static constexpr std::size_t line = 64;

  std::size_t cell_size_;
  std::size_t row_size_;
  std::size_t rows_in_use_;
  int row_bits_;
};

}  // namespace penstock::detail
