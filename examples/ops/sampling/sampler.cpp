#include "ops/sampling/sampler.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <numeric>
#include <stdexcept>
#include <string>

#include "ops/core/random.hpp"
#include "ops/core/text.hpp"

namespace penstock::ops {
namespace {

// A keyed permutation of the numbers of a given width in bits: a Feistel network. The halves are
// added, not exclusive-ored, which would only ever give even permutations.
class Permutation {
 public:
  Permutation(unsigned bits, std::uint64_t key) noexcept
      : low_bits_(bits / 2),
        low_mask_((std::uint64_t{1} << low_bits_) - 1),
        high_mask_((std::uint64_t{1} << (bits - low_bits_)) - 1),
        double_rounds_(bits >= 12 ? 3 : keys_.size() / 2) {  // narrow halves mix slowly
    for (std::size_t i = 0; i < 2 * double_rounds_; ++i) keys_[i] = mix(key, i);
  }

  // Round by round, so that the processor works on many numbers at once.
  void apply(std::span<std::uint64_t> numbers) const noexcept {
    for (std::size_t round = 0; round < double_rounds_; ++round) {
      for (std::uint64_t& number : numbers) {
        const std::uint64_t low = number & low_mask_;
        const std::uint64_t high =
            ((number >> low_bits_) + mix(keys_[2 * round], low)) & high_mask_;
        number = high << low_bits_ | ((low + mix(keys_[2 * round + 1], high)) & low_mask_);
      }
    }
  }

 private:
  std::array<std::uint64_t, 24> keys_{};
  unsigned low_bits_;
  std::uint64_t low_mask_;
  std::uint64_t high_mask_;
  std::size_t double_rounds_;
};

}  // namespace

void Sampler::sample(std::uint64_t epoch, std::uint64_t first, std::span<std::uint64_t> ids) const {
  if (first > size() || ids.size() > size() - first) {
    throw std::out_of_range(
        formatted("an epoch of {} rows has no position {}", size(), std::max(first, size())));
  }
  fill(epoch, first, ids);
}

std::uint64_t Sampler::at(std::uint64_t epoch, std::uint64_t position) const {
  std::uint64_t id = 0;
  sample(epoch, position, {&id, 1});
  return id;
}

void SequentialSampler::fill(std::uint64_t /*epoch*/, std::uint64_t first,
                             std::span<std::uint64_t> ids) const {
  std::ranges::iota(ids, first);
}

void RandomSampler::fill(std::uint64_t epoch, std::uint64_t first,
                         std::span<std::uint64_t> ids) const {
  const auto bits = static_cast<unsigned>(std::bit_width((rows_ - 1) | 8U));
  const Permutation permutation(bits, mix(mix(seed_, 0), epoch));
  std::ranges::iota(ids, first);
  permutation.apply(ids);
  // Cycle walking: reapplying the permutation until an id is in range permutes the range.
  for (std::uint64_t& id : ids) {
    while (id >= rows_) permutation.apply({&id, 1});
  }
}

}  // namespace penstock::ops
