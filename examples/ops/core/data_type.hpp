// DataType: the type of a tensor's elements, and the one table of what is known about each.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

namespace penstock::ops {

/// Caches store these values, so a new one goes at the end.
enum class DataType : std::uint8_t {
  uint8,
  int8,
  int16,
  int32,
  int64,
  float32,
  float64,
  float16,
  bfloat16,
  uint16,
  uint32,
  uint64,
  boolean,
  text,    ///< a string in UTF-8, on one axis
  binary,  ///< a string of bytes, on one axis
};

/// How an element's bits are read.
enum class Encoding : std::uint8_t { natural, integer, ieee_float, brain_float, boolean, string };

struct DataTypeFacts {
  DataType type;
  std::string_view name;  ///< NumPy's, where it has one
  Encoding encoding;
  std::uint8_t size;
};

inline constexpr auto data_types = std::to_array<DataTypeFacts>({
    {DataType::uint8, "uint8", Encoding::natural, 1},
    {DataType::int8, "int8", Encoding::integer, 1},
    {DataType::int16, "int16", Encoding::integer, 2},
    {DataType::int32, "int32", Encoding::integer, 4},
    {DataType::int64, "int64", Encoding::integer, 8},
    {DataType::float32, "float32", Encoding::ieee_float, 4},
    {DataType::float64, "float64", Encoding::ieee_float, 8},
    {DataType::float16, "float16", Encoding::ieee_float, 2},
    {DataType::bfloat16, "bfloat16", Encoding::brain_float, 2},
    {DataType::uint16, "uint16", Encoding::natural, 2},
    {DataType::uint32, "uint32", Encoding::natural, 4},
    {DataType::uint64, "uint64", Encoding::natural, 8},
    {DataType::boolean, "bool", Encoding::boolean, 1},
    {DataType::text, "text", Encoding::string, 1},
    {DataType::binary, "bytes", Encoding::string, 1},
});
static_assert(std::ranges::is_sorted(data_types, {}, &DataTypeFacts::type));

constexpr const DataTypeFacts& facts_of(DataType type) noexcept {
  return data_types[std::to_underlying(type)];
}
constexpr std::size_t size_of(DataType type) noexcept { return facts_of(type).size; }
constexpr std::string_view to_string(DataType type) noexcept { return facts_of(type).name; }
constexpr bool is_string(DataType type) noexcept {
  return facts_of(type).encoding == Encoding::string;
}

constexpr std::optional<DataType> data_type_with(Encoding encoding, std::size_t size) noexcept {
  for (const DataTypeFacts& facts : data_types) {
    if (facts.encoding == encoding && facts.size == size) return facts.type;
  }
  return std::nullopt;
}

template <class T>
consteval DataType data_type_of() {
  static_assert(std::is_arithmetic_v<T>, "a tensor holds numbers");
  constexpr Encoding encoding = std::is_same_v<T, bool>       ? Encoding::boolean
                                : std::is_floating_point_v<T> ? Encoding::ieee_float
                                : std::is_signed_v<T>         ? Encoding::integer
                                                              : Encoding::natural;
  return data_type_with(encoding, sizeof(T)).value();
}

/// The bits of `number` as an element of `type`, in the low bytes. A float type rounds to the
/// nearest. Any other type gives nullopt if it cannot hold the number exactly.
std::optional<std::uint64_t> element_bits(DataType type, double number) noexcept;

}  // namespace penstock::ops
