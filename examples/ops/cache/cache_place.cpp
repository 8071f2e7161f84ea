#include "ops/cache/cache_place.hpp"

#include <algorithm>
#include <charconv>
#include <limits>
#include <stdexcept>

#include "ops/cache/stores/disk_store.hpp"
#include "ops/cache/stores/memory_store.hpp"
#include "ops/cache/stores/valkey_store.hpp"
#include "ops/core/text.hpp"
#include "ops/io/files.hpp"

namespace penstock::ops {
namespace {

bool is_server(const CachePlace& place) { return place.where.contains("://"); }

void require_lasting(const CachePlace& place) {
  if (!place.is_lasting())
    throw std::invalid_argument("a cache in memory ends with its run; name a folder or a server");
}

RowStore connect(const CachePlace& place, CacheKey key) {
  if (place.where.empty())
    throw std::invalid_argument(
        "the cache's place is empty; give memory, a folder or valkey://HOST:PORT");
  if (!place.is_lasting())
    return {memory_store(place.budget.value_or(CachePlace::default_memory)), key};
  if (const auto folder = place.folder())
    return {
        disk_store(*folder, key, place.budget.value_or(std::numeric_limits<std::uint64_t>::max())),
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

std::optional<std::filesystem::path> CachePlace::folder() const {
  if (!is_lasting() || is_server(*this)) return std::nullopt;
  return expand_home(where);
}

std::optional<RowStore> CachePlace::find(CacheKey key) const {
  if (const auto path = folder()) {
    if (std::error_code ignored; !std::filesystem::exists(*path / key.label(), ignored))
      return std::nullopt;
    return connect(*this, key);
  }
  RowStore rows = connect(*this, key);
  if (!rows.get_text(RowStore::description)) return std::nullopt;
  return rows;
}

std::vector<CacheListing> CachePlace::list() const {
  require_lasting(*this);
  std::vector<CacheListing> caches;
  for (const auto& [key, bytes] :
       is_server(*this) ? list_valkey_caches(where) : list_disk_caches(*folder()))
    caches.push_back({key, bytes, description_of(*this, key)});
  std::ranges::sort(caches, {}, [](const CacheListing& cache) { return cache.key.hash; });
  return caches;
}

void CachePlace::remove(CacheKey key) const {
  require_lasting(*this);
  if (!(is_server(*this) ? remove_valkey_cache(where, key) : remove_disk_cache(*folder(), key)))
    throw std::invalid_argument("there is no cache " + key.hex() + " in " +
                                without_password(where));
  if (is_server(*this)) {
    if (list_valkey_caches(where).empty()) remove_valkey_stamps(where);
  } else if (list_disk_caches(*folder()).empty()) {
    std::filesystem::remove_all(*folder() / stamps_label);
  }
}

}  // namespace penstock::ops
