#include "ops/cache/stores/store.hpp"

#include <stdexcept>

#include "ops/core/text.hpp"

namespace penstock::ops {

CacheKey CacheKey::parse(std::string_view hex) {
  const std::optional<CacheKey> key = from_label(std::string(cache_label_prefix).append(hex));
  if (!key)
    throw std::invalid_argument("'" + std::string(hex) +
                                "' is not a cache's key, which has 16 hexadecimal digits");
  return *key;
}

std::string CacheKey::label() const {
  return is_stamp ? formatted("{}/{}", stamps_label, hex())
                  : formatted("{}{}", cache_label_prefix, hex());
}

std::optional<CacheKey> CacheKey::from_label(std::string_view label) {
  if (!label.starts_with(cache_label_prefix)) return std::nullopt;
  const CacheKey key{
      whole_number<std::uint64_t>(label.substr(cache_label_prefix.size()), 16).value_or(0)};
  return key.label() == label ? std::optional(key) : std::nullopt;
}

std::string CacheKey::hex() const { return formatted("{:016x}", hash); }

}  // namespace penstock::ops
