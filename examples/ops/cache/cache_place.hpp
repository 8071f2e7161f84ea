// CachePlace: where caches are kept, as a user names it: "memory", a folder, or valkey://HOST:PORT.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ops/cache/row_store.hpp"

namespace penstock::ops {

struct CacheListing {
  CacheKey key;
  std::uint64_t bytes;
  std::string description;
};

struct CachePlace {
  static constexpr std::uint64_t default_memory = std::uint64_t{1} << 30U;

  /// Parses a size such as "500M" or "1.5GiB". K, M, G and T are powers of 1024, with or without
  /// "iB" or "B".
  static std::uint64_t parse_budget(const std::string& text);

  /// Opens or creates the cache with this key. `description` is for list().
  RowStore open(CacheKey key, const std::string& description) const;

  /// Whether its caches last beyond one run.
  bool is_lasting() const { return where != "memory"; }

  /// The folder that `where` names, or nullopt for memory or a server.
  std::optional<std::filesystem::path> folder() const;

  /// Opens the cache with this key, and creates none.
  std::optional<RowStore> find(CacheKey key) const;

  std::vector<CacheListing> list() const;

  /// Throws if there is no such cache. Removing the last cache also removes the stamps.
  void remove(CacheKey key) const;

  std::string where = "memory";

  /// Bytes in memory before it spills, or on disk. A server has its own limit.
  std::optional<std::uint64_t> budget = std::nullopt;
};

}  // namespace penstock::ops
