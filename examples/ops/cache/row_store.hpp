// A row as a cache's entry, in version 1 of the format. All of it is little-endian 64-bit words:
//
//   checksum   XXH3 of the rest, exclusive-ored with a hash of the cache's key and the row's number
//   length     of the whole entry, in bytes
//   columns    how many; then for each: its type, its rank, its sizes, and its bytes padded to 8
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ops/cache/stores/store.hpp"
#include "ops/core/row.hpp"

namespace penstock::ops {

/// The rows of one cache.
class RowStore {
 public:
  /// Entry numbers reserved for metadata; no row has them.
  static constexpr std::uint64_t manifest = ~std::uint64_t{0};
  static constexpr std::uint64_t description = manifest - 1;
  static constexpr std::uint64_t listing = manifest - 2;  ///< an archive's listing
  static constexpr std::uint64_t content = manifest - 3;  ///< the hash of the data

  RowStore(std::shared_ptr<Store> store, CacheKey key);

  Store& store() const noexcept { return *store_; }
  CacheKey key() const noexcept { return key_; }

  /// How many rows to load at once: more make fewer lookups, but all are then in memory together.
  std::size_t best_run() const noexcept;

  /// Serializes `row` as the entry for its id, in a uint8 tensor.
  Tensor encode(const TensorRow& row) const;

  /// Leaves `row` empty unless these are the undamaged bytes of the entry for its id.
  void decode(Store::Bytes bytes, const Store::Owner& owner, TensorRow& row) const;

  /// Fills each of these empty rows whose id has an undamaged entry.
  void get(std::span<TensorRow> rows) const;

  bool put_text(std::uint64_t number, std::string_view text) const;
  std::optional<std::string> get_text(std::uint64_t number) const;

 private:
  void note_size(std::uint64_t number, std::size_t bytes) const noexcept;
  std::uint64_t checksum(Store::Bytes entry, std::uint64_t number) const noexcept;

  std::shared_ptr<Store> store_;
  CacheKey key_;

  // The size of the largest row so far, or 0. Copies share it.
  std::shared_ptr<std::atomic<std::size_t>> largest_ =
      std::make_shared<std::atomic<std::size_t>>(0);
};

}  // namespace penstock::ops
