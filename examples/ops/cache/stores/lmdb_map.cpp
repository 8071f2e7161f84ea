#include "ops/cache/stores/lmdb_map.hpp"

#include <bit>
#include <cerrno>
#include <new>
#include <utility>

namespace penstock::ops {
namespace {

// A key, big-endian so that LMDB's byte order sorts it numerically.
struct LmdbKey {
  explicit LmdbKey(std::uint64_t number) : bytes(std::byteswap(number)) {}
  LmdbKey(const LmdbKey&) = delete;
  LmdbKey& operator=(const LmdbKey&) = delete;

  std::uint64_t bytes;
  MDB_val value{sizeof bytes, &bytes};
};

}  // namespace

std::runtime_error cache_failure(const std::filesystem::path& folder, const std::string& cause) {
  return std::runtime_error("the cache " + folder.string() + ": " + cause);
}

std::runtime_error cache_damage(const std::filesystem::path& folder, const std::string& sign) {
  return cache_failure(folder,
                       "it is damaged (" + sign + "); remove it, and it will be made again");
}

LmdbMap::LmdbMap(std::filesystem::path folder, std::uint64_t size, bool is_writable)
    : folder_(std::move(folder)) {
  MDB_env* env = nullptr;
  check(mdb_env_create(&env));
  env_.reset(env);
  mdb_env_set_userctx(env, this);
  mdb_env_set_assert(env, [](MDB_env* self, const char* message) {
    throw cache_damage(static_cast<LmdbMap*>(mdb_env_get_userctx(self))->folder_, message);
  });
  constexpr std::uint64_t step = 1U << 20U;
  check(mdb_env_set_mapsize(env, (size / step + 1) * step));
  // A power cut may undo the last commit, but leaves the rest whole.
  check(mdb_env_open(env, folder_.c_str(),
                     MDB_NOLOCK | MDB_NOTLS | (is_writable ? MDB_NOMETASYNC : MDB_RDONLY), 0666));
  const Transaction opening = begin(MDB_RDONLY);
  if (!opening) throw std::bad_alloc();
  check(mdb_dbi_open(opening.get(), nullptr, 0, &table_));
}

MDB_envinfo LmdbMap::info() const {
  MDB_envinfo facts{};
  check(mdb_env_info(env_.get(), &facts));
  return facts;
}

std::uint64_t LmdbMap::size() const { return info().me_mapsize; }
std::uint64_t LmdbMap::newest_transaction() const { return info().me_last_txnid; }

std::uint64_t LmdbMap::bytes_used() const {
  MDB_stat facts{};
  check(mdb_env_stat(env_.get(), &facts));
  return (info().me_last_pgno + 1) * facts.ms_psize;
}

LmdbMap::Transaction LmdbMap::begin(unsigned flags) const {
  MDB_txn* transaction = nullptr;
  const int code = mdb_txn_begin(env_.get(), nullptr, flags, &transaction);
  if (code != MDB_MAP_RESIZED) check(code);
  return {transaction, mdb_txn_abort};
}

std::optional<Store::Bytes> LmdbMap::find(const Transaction& transaction,
                                          std::uint64_t number) const {
  LmdbKey key(number);
  MDB_val value{};
  const int code = mdb_get(transaction.get(), table_, &key.value, &value);
  if (code == MDB_NOTFOUND) return std::nullopt;
  check(code);
  return Store::Bytes(static_cast<const std::byte*>(value.mv_data), value.mv_size);
}

void LmdbMap::erase(const Transaction& transaction, std::uint64_t number) const {
  LmdbKey key(number);
  check(mdb_del(transaction.get(), table_, &key.value, nullptr));
}

bool LmdbMap::put(const Transaction& transaction, const Store::Entry& entry) const {
  LmdbKey key(entry.number);
  MDB_val value{entry.bytes.size(), const_cast<std::byte*>(entry.bytes.data())};
  return fits(mdb_put(transaction.get(), table_, &key.value, &value, 0));
}

bool LmdbMap::commit(Transaction transaction) const {
  return fits(mdb_txn_commit(transaction.release()));
}

void LmdbMap::check(int code) const {
  if (code == ENOMEM) throw std::bad_alloc();
  if (code == MDB_INVALID || code == MDB_CORRUPTED || code == MDB_PAGE_NOTFOUND ||
      code == MDB_VERSION_MISMATCH)
    throw cache_damage(folder_, mdb_strerror(code));
  if (code != MDB_SUCCESS) throw cache_failure(folder_, mdb_strerror(code));
}

// LMDB 0.9 reports a write that a full disk cut short as EIO.
bool LmdbMap::fits(int code) const {
  if (code == ENOSPC || code == EDQUOT || code == EFBIG || code == EIO || code == MDB_MAP_FULL)
    return false;
#if MDB_VERSION_MAJOR >= 1
  if (code == MDB_SHORT_WRITE) return false;
#endif
  check(code);
  return true;
}

}  // namespace penstock::ops
