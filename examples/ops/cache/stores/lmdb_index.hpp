// Validates an LMDB file's pages. LMDB trusts them, so a damaged page can crash or hang it. Also,
// LMDB 0.9 and 1.0 cannot read each other's files.
//
// This code reads both formats on a 64-bit machine, with one plain table whose keys are big-endian
// 64-bit numbers. The checks throw IndexDamage.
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
/// passes the values to `found` in key order. No commit may be under way. The file may be empty.
void check_lmdb_index(int file, LmdbFormat format,
                      const std::function<void(LmdbValue)>& found = {});

/// Checks a value that LMDB has just found. Call it before replacing or deleting the value, which
/// is when LMDB trusts the page count in a large value's first overflow page.
void check_lmdb_value(std::span<const std::byte> value, LmdbFormat format);

}  // namespace penstock::ops
