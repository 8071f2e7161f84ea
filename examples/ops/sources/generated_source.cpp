#include "ops/sources/generated_source.hpp"

#include <cstring>

#include "ops/core/random.hpp"

namespace penstock::ops {

void GeneratedSource::load(std::uint64_t id, TensorRow& row) const {
  const std::span<std::byte> pixels = row.emplace_back(image_).mutable_bytes();
  const std::uint64_t seed = mix(0, id);
  const std::size_t words = pixels.size() / 8;
  for (std::size_t i = 0; i < words; ++i) {
    const std::uint64_t bits = mix(seed, i);
    std::memcpy(&pixels[i * 8], &bits, 8);
  }
  std::memcpy(pixels.subspan(words * 8).data(), &seed, pixels.size() % 8);
  row.push_back(Tensor::scalar(static_cast<std::int64_t>(id % 10)));
}

}  // namespace penstock::ops
