// Store: where a cache keeps its entries, as bytes by number. Many threads may use one at once.
//
// A store may lose or damage an entry; the cache ops notice. An entry for one number is always the
// same bytes, so two writers never conflict. Errors are exceptions that name the store.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "ops/io/file_names.hpp"

namespace penstock::ops {

class Store {
 public:
  using Bytes = std::span<const std::byte>;

  struct Entry {
    std::uint64_t number;
    Bytes bytes;
  };

  /// Keeps an entry's bytes valid.
  using Owner = std::shared_ptr<const void>;

  /// get()'s callback. If `owner` is null, the bytes are in the store's own memory: they last as
  /// long as the store, and cannot have been damaged.
  using Found = std::function<void(std::size_t index, Bytes bytes, const Owner& owner)>;

  /// About as much as one put() should be given.
  static constexpr std::size_t most_entries = 1024, most_bytes = std::size_t{8} << 20U;
  static constexpr std::chrono::milliseconds time_to_gather{15};

  /// Owns the store's lock, until it is destroyed or its process ends.
  using Lock = std::shared_ptr<void>;

  virtual ~Store() = default;

  /// Calls `found` for each of `numbers` that it has.
  virtual void get(std::span<const std::uint64_t> numbers, const Found& found) = 0;

  /// Returns false if the store is full or read-only. Some entries may have been stored even so.
  virtual bool put(std::span<const Entry> entries) = 0;

  /// Whether put() waits for a disk or a network, and so is best given many entries at once.
  virtual bool is_slow() const { return true; }

  /// Nobody may be using the entry's bytes, unless it is a metadata entry and not a row.
  virtual void erase(std::uint64_t number) = 0;

  /// Sleeps until no other user of these entries holds the lock. Throws Cancelled on `stop`.
  virtual Lock lock(const std::stop_token& stop) = 0;

  /// For messages.
  virtual std::string name() const = 0;
};

/// Identifies one cache in a CachePlace: a hash of everything that decides its rows.
struct CacheKey {
  /// Throws std::invalid_argument unless `hex` is 16 hexadecimal digits.
  static CacheKey parse(std::string_view hex);

  /// The key with the format's version, such as "penstock-v1-0123456789abcdef". A stamp's label
  /// starts with stamps_label instead.
  std::string label() const;
  static std::optional<CacheKey> from_label(std::string_view label);

  std::string hex() const;

  std::uint64_t hash = 0;
  bool is_stamp = false;  ///< the key names some files' stored content hash, not rows
};

struct CacheSize {
  CacheKey key;
  std::uint64_t bytes;
};

}  // namespace penstock::ops
