// Opens the cache of a list of image files, an archive or shards, and fingerprints their files.
#pragma once

#include <filesystem>
#include <string>

#include "ops/cache/cache_op.hpp"
#include "ops/cache/cache_place.hpp"
#include "ops/core/parallel.hpp"
#include "ops/sources/file_list.hpp"
#include "ops/sources/image_archive.hpp"

namespace penstock::ops {

/// Where rows are cached, and what is done to them first.
struct CacheRequest {
  /// The key of the cache for this data. Stored caches depend on the exact text that is hashed.
  CacheKey key_of(const std::string& data) const;

  CachePlace place;
  std::string form;  ///< what `prepare` makes, in words
  Prepare prepare;
  std::string description;
  Parallel parallel;
};

RowStore open_cache(const FileList& files, const CacheRequest& request);
RowStore open_archive_cache(const std::filesystem::path& archive, const CacheRequest& request);
RowStore open_shards_cache(std::span<const std::filesystem::path> shards,
                           const CacheRequest& request);

/// Identifies the data in a resume state, and is the same for a copy. Stored states depend on it.
std::string fingerprint_of(const FileList& files);
std::string fingerprint_of(std::span<const std::filesystem::path> shards);
std::string fingerprint_of(const std::filesystem::path& path, const Source& files,
                           const ImageArchive& archive);

}  // namespace penstock::ops
