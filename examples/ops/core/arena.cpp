#include "ops/core/arena.hpp"

#include <cstring>

namespace penstock::ops {

Tensor Arena::copy(const Tensor& tensor) {
  constexpr std::size_t alignment = alignof(std::max_align_t);
  const std::span<const std::byte> bytes = tensor.bytes();
  if (bytes.size() <= sizeof(std::int64_t) || bytes.size() > block_size / 4) return tensor.clone();
  if (bytes.size() > block_size - used_) {
    Result<std::unique_ptr<Block>> spare = pool_->try_pop();
    std::unique_ptr<Block> block =
        spare ? *std::move(spare) : std::make_unique_for_overwrite<Block>();
    block_.reset(block.release(), [pool = pool_](Block* spent) {
      (void)pool->try_push(std::unique_ptr<Block>(spent));
    });
    used_ = 0;
  }
  std::byte* const out = block_->data() + used_;
  used_ += (bytes.size() + alignment - 1) / alignment * alignment;
  std::memcpy(out, bytes.data(), bytes.size());
  return {tensor.spec(), out, block_};
}

}  // namespace penstock::ops
