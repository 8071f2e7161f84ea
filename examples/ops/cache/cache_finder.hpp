// Finds the cache of some files by their content.
//
// Hashing the content reads every byte. So the hash is stored in the CachePlace under a stamp, a
// hash of the files' stat() results, and is recomputed only when the stamp changes. The stamp
// covers inodes and ctimes, which no program can set.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "ops/cache/cache_place.hpp"

namespace penstock::ops {

struct CachedFiles {
  /// Empty if the files' timestamps cannot be relied on to show a change.
  std::optional<std::uint64_t> stamp;
  std::function<std::uint64_t()> hash_content;

  /// Makes the cache's key from the content hash and everything else that decides the rows.
  std::function<CacheKey(std::uint64_t content)> key_of;

  /// The key that releases up to 0.2 used: names, sizes and times alone. A cache with this key is
  /// reused once `holds_ours` confirms that its rows match the files.
  CacheKey key_by_name;
  std::function<bool(const RowStore&)> holds_ours;

  std::string description;
};

/// Opens or creates the files' cache. `place` must be persistent. Throws Cancelled on `stop`.
RowStore find_cache(const CachePlace& place, const CachedFiles& files, const std::stop_token& stop);

}  // namespace penstock::ops
