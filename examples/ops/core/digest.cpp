#include "ops/core/digest.hpp"

#include <xxhash.h>

#include <numeric>

#include "ops/core/random.hpp"
#include "ops/core/text.hpp"

namespace penstock::ops {

void Digest::add(std::size_t column, std::span<const std::byte> bytes, std::size_t rows) {
  if (chains.size() <= column) chains.resize(column + 1);
  for (std::size_t row = 0; row < rows; ++row) {
    const std::size_t size = bytes.size() / rows;
    chains[column] = mix(chains[column], XXH3_64bits(bytes.data() + row * size, size));
  }
}

std::uint64_t Digest::value() const noexcept {
  return std::accumulate(chains.begin(), chains.end(), std::uint64_t{0}, mix);
}

std::string Digest::hex() const { return formatted("{:016x}", value()); }

}  // namespace penstock::ops
