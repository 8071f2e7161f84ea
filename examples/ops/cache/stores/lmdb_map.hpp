// LmdbMap: an LMDB file, mapped at one size. A larger map is another LmdbMap of the same file.
//
// LMDB's own locks are off: they name processes by id, and need a file that can be written. The
// caller keeps transactions apart.
#pragma once

#include <lmdb.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "ops/cache/stores/lmdb_index.hpp"
#include "ops/cache/stores/store.hpp"

namespace penstock::ops {

inline constexpr LmdbFormat linked_lmdb_format =
    MDB_VERSION_MAJOR == 0 ? LmdbFormat::of_0_9 : LmdbFormat::of_1_0;

/// The cache's errors. They are not DataErrors, since a run that skips bad rows must not skip them.
std::runtime_error cache_failure(const std::filesystem::path& folder, const std::string& cause);
std::runtime_error cache_damage(const std::filesystem::path& folder, const std::string& sign);

class LmdbMap {
 public:
  using Transaction = std::unique_ptr<MDB_txn, decltype(&mdb_txn_abort)>;

  /// `size` reserves address space only. Throws std::bad_alloc if that much is not available.
  LmdbMap(std::filesystem::path folder, std::uint64_t size, bool is_writable);
  LmdbMap(const LmdbMap&) = delete;
  LmdbMap& operator=(const LmdbMap&) = delete;

  std::uint64_t size() const;
  std::uint64_t bytes_used() const;
  std::uint64_t newest_transaction() const;

  /// Null if the file has outgrown this map.
  Transaction begin(unsigned flags) const;

  std::optional<Store::Bytes> find(const Transaction& transaction, std::uint64_t number) const;
  void erase(const Transaction& transaction, std::uint64_t number) const;

  /// False if there is no room.
  bool put(const Transaction& transaction, const Store::Entry& entry) const;
  bool commit(Transaction transaction) const;

 private:
  MDB_envinfo info() const;
  void check(int code) const;
  bool fits(int code) const;

  std::filesystem::path folder_;
  std::unique_ptr<MDB_env, decltype(&mdb_env_close)> env_{nullptr, mdb_env_close};
  MDB_dbi table_ = 0;
};

}  // namespace penstock::ops
