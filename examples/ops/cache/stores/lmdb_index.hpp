// An LMDB file's own pages. LMDB trusts them, so a damaged one can crash or hang it. Nor can LMDB
// 0.9 and 1.0 read each other's files.
//
// This knows both data formats on a 64-bit machine, with one plain table whose keys are big-endian
// 64-bit numbers. Each call throws IndexDamage.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <stdexcept>

namespace penstock::ops {

class IndexDamage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class LmdbFormat : std::uint32_t { of_0_9 = 1, of_1_0 = 3 };

/// The format that the file says it has, or `otherwise`.
LmdbFormat lmdb_format_of(int file, LmdbFormat otherwise);

/// Where a value lies in the file.
struct LmdbValue {
  std::uint64_t number, offset;
  std::size_t size;
};

/// Checks every page of the table and of the free list, but not the pages of large values, and
/// gives the values in order. No commit may be under way. The file may be empty.
void check_lmdb_index(int file, LmdbFormat format,
                      const std::function<void(LmdbValue)>& found = {});

/// For a value that LMDB has just found, before it is replaced or deleted: that is when LMDB
/// believes what a large value's own first page says of its length.
void check_lmdb_value(std::span<const std::byte> value, LmdbFormat format);

}  // namespace penstock::ops
