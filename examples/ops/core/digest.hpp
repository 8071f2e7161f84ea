// Digest: a hash of a stream of batches, for telling whether two runs delivered the same.
//
// Each column has a chain of the XXH3 hashes of its rows, in order. So the digest does not depend
// on the batch boundaries, and is small enough to save.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::ops {

struct Digest {
  void add(std::size_t column, std::span<const std::byte> bytes, std::size_t rows = 1);
  void add(std::size_t column, std::string_view text) {
    add(column, std::as_bytes(std::span(text)));
  }

  std::uint64_t value() const noexcept;

  /// The value in 16 hexadecimal digits.
  std::string hex() const;

  std::vector<std::uint64_t> chains;
};

}  // namespace penstock::ops
