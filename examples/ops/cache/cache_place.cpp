#include "ops/cache/cache_place.hpp"

#include <algorithm>
#include <charconv>
#include <limits>
#include <stdexcept>

#include "ops/cache/disk_store.hpp"
#include "ops/cache/memory_store.hpp"
#include "ops/cache/valkey_store.hpp"
#include "ops/text.hpp"

namespace penstock::ops {
namespace {

bool is_server(const CachePlace& place) { return place.where.contains("://"); }

void require_lasting(const CachePlace& place) {
  if (place.where == "memory")
    throw std::invalid_argument("a cache in memory ends with its run; name a folder or a server");
}

RowStore connect(const CachePlace& place, CacheKey key) {
  if (place.where.empty())
    throw std::invalid_argument(
        "the cache's place is empty; give memory, a folder or valkey://HOST:PORT");
  if (place.where == "memory")
    return {memory_store(place.budget.value_or(CachePlace::default_memory)), key};
  if (!is_server(place))
    return {disk_store(place.where, key,
                       place.budget.value_or(std::numeric_limits<std::uint64_t>::max())),
            key};
  if (place.budget)
    throw std::invalid_argument("a Valkey cache's size is set on its server, as maxmemory");
  return {valkey_store(place.where, key), key};
}

std::string description_of(const CachePlace& place, CacheKey key) {
  try {
    return connect({place.where}, key).get_text(RowStore::description).value_or("");
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

}  // namespace

std::uint64_t CachePlace::parse_budget(const std::string& text) {
  double bytes = -1;
  const char* const end =
      std::from_chars(text.data(), text.data() + text.size(), bytes, std::chars_format::fixed).ptr;
  const std::string unit = lower_case(end + (*end == ' ' ? 1 : 0));
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    const bool is_it =
        unit == prefix || unit == prefix + 'b' || (!prefix.empty() && unit == prefix + "ib");
    if (is_it && bytes >= 0 && bytes < 0x1p60) return static_cast<std::uint64_t>(bytes);
    bytes *= 1024;
  }
  throw std::invalid_argument("the cache's size '" + text + "' is not one such as 500M or 1.5GiB");
}

RowStore CachePlace::open(CacheKey key, const std::string& description) const {
  RowStore rows = connect(*this, key);
  if (!rows.get_text(RowStore::description)) rows.put_text(RowStore::description, description);
  return rows;
}

std::vector<CacheListing> CachePlace::list() const {
  require_lasting(*this);
  std::vector<CacheListing> caches;
  for (const auto& [key, bytes] :
       is_server(*this) ? list_valkey_caches(where) : list_disk_caches(where))
    caches.push_back({key, bytes, description_of(*this, key)});
  std::ranges::sort(caches, {}, [](const CacheListing& cache) { return cache.key.hash; });
  return caches;
}

void CachePlace::remove(CacheKey key) const {
  require_lasting(*this);
  if (!(is_server(*this) ? remove_valkey_cache(where, key) : remove_disk_cache(where, key)))
    throw std::invalid_argument("there is no cache " + key.hex() + " in " + where);
}

}  // namespace penstock::ops
