// Finds the cache of some files by their content.
//
// Hashing the content reads all of it. So the place keeps that hash under a stamp of the files'
// inodes and times of change, which no program can set, and it is made again only if they differ.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "ops/cache/cache_place.hpp"

namespace penstock::ops {

struct CachedFiles {
  /// Nothing if the files' times cannot be relied on to show a change.
  std::optional<std::uint64_t> stamp;
  std::function<std::uint64_t()> hash_content;

  /// A key from the content's hash and all else that decides the rows.
  std::function<CacheKey(std::uint64_t content)> key_of;

  /// Releases up to 0.2 keyed a cache by names, sizes and times alone. It is taken once
  /// `holds_ours` has found that its rows are those that the files give.
  CacheKey key_by_name;
  std::function<bool(const RowStore&)> holds_ours;

  std::string description;
};

/// Opens or creates it, in a place that is lasting. Throws Cancelled on `stop`.
RowStore find_cache(const CachePlace& place, const CachedFiles& files, const std::stop_token& stop);

}  // namespace penstock::ops
