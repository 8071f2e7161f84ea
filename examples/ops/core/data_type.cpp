#include "ops/core/data_type.hpp"

#include <bit>
#include <cmath>

namespace penstock::ops {

std::optional<std::uint64_t> element_bits(DataType type, double number) noexcept {
  const auto single = std::bit_cast<std::uint32_t>(static_cast<float>(number));
  switch (type) {
    case DataType::float64: return std::bit_cast<std::uint64_t>(number);
    case DataType::float32: return single;
    case DataType::float16: return std::bit_cast<std::uint16_t>(static_cast<_Float16>(number));
    // The upper half of a float32, rounded to the nearest, and on a tie to the even one.
    case DataType::bfloat16: return (single + 0x7FFFU + (single >> 16U & 1U)) >> 16U;
    default: break;
  }
  const Encoding encoding = facts_of(type).encoding;
  const double count = encoding == Encoding::boolean ? 2 : std::exp2(8 * size_of(type));
  const double least = encoding == Encoding::integer ? -count / 2 : 0;
  if (number != std::floor(number) || number < least || number >= least + count)
    return std::nullopt;
  return number < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(number))
                    : static_cast<std::uint64_t>(number);
}

}  // namespace penstock::ops
