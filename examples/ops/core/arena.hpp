// Arena: copies of small tensors, side by side in blocks that are used again.
//
// It is for tensors that one thread makes and another drops, which is slow with malloc. One thread
// at a time uses an Arena. Many may share its Pool, and a copy may outlive both.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <penstock/queue.hpp>

#include "ops/core/tensor.hpp"

namespace penstock::ops {

class Arena {
  static constexpr std::size_t block_size = std::size_t{1} << 18U;
  using Block = std::array<std::byte, block_size>;

 public:
  /// The blocks that are free.
  struct Pool : Queue<std::unique_ptr<Block>> {
    Pool() : Queue(64) {}
  };

  explicit Arena(std::shared_ptr<Pool> pool) noexcept : pool_(std::move(pool)) {}

  /// Copies a host tensor.
  Tensor copy(const Tensor& tensor);

 private:
  std::shared_ptr<Pool> pool_;
  std::shared_ptr<Block> block_;
  std::size_t used_ = block_size;
};

}  // namespace penstock::ops
