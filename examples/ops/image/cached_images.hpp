// The cache of a folder or an archive of images, and what tells their files from others.
#pragma once

#include <filesystem>
#include <string>

#include "ops/cache/cache_op.hpp"
#include "ops/cache/cache_place.hpp"
#include "ops/image/image_archive.hpp"
#include "ops/image/image_folder.hpp"

namespace penstock::ops {

/// Where rows are cached, and what is done to them first.
struct CacheRequest {
  /// The key of the cache for this data. Stored caches depend on its exact text.
  CacheKey key_of(const std::string& data) const;

  CachePlace place;
  std::string form;  ///< what `prepare` makes, in words
  Prepare prepare;
  std::string description;
  std::size_t workers;
  std::stop_token stop;
};

RowStore open_cache(const ImageFolder& folder, const CacheRequest& request);
RowStore open_archive_cache(const std::filesystem::path& archive, const CacheRequest& request);

/// For a resume state: the same for a copy of the data. Stored states depend on it.
std::string fingerprint_of(const ImageFolder& folder);
std::string fingerprint_of(const std::filesystem::path& path, const Source& files,
                           const ImageArchive& archive);

}  // namespace penstock::ops
