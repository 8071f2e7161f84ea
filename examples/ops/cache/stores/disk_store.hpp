// The store in a folder, on LMDB. It lasts between runs, and the processes of a machine share it.
//
// Each cache is a subfolder named by its key's label. Nothing else in the folder is touched.
#pragma once

#include <filesystem>

#include "ops/cache/stores/store.hpp"

namespace penstock::ops {

/// The store is full at about `budget` bytes, or when the disk is nearly full.
std::shared_ptr<Store> disk_store(const std::filesystem::path& folder, CacheKey key,
                                  std::uint64_t budget);

std::vector<CacheSize> list_disk_caches(const std::filesystem::path& folder);

/// Returns false if there is no such cache. Throws if the cache is in use.
bool remove_disk_cache(const std::filesystem::path& folder, CacheKey key);

}  // namespace penstock::ops
