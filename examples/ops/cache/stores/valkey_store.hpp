// The store on a Valkey server, which many machines can share. `url` is as Valkey takes it.
//
// An entry is a string under the key "LABEL:NUMBER". A write that the server refuses is an error.
#pragma once

#include <chrono>

#include "ops/cache/stores/store.hpp"

namespace penstock::ops {

/// The store's lock expires if its holder has not renewed it for `lease`.
std::shared_ptr<Store> valkey_store(const std::string& url, CacheKey key,
                                    std::chrono::milliseconds lease = std::chrono::seconds(3));

std::vector<CacheSize> list_valkey_caches(const std::string& url);

void remove_valkey_stamps(const std::string& url);

/// Returns false if there is no such cache.
bool remove_valkey_cache(const std::string& url, CacheKey key);

}  // namespace penstock::ops
