#include "ops/cache/disk_store.hpp"

#include <fcntl.h>
#include <lmdb.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <map>
#include <mutex>
#include <penstock/wait_post.hpp>

#include "ops/cache/lmdb_index.hpp"
#include "ops/files.hpp"

namespace penstock::ops {
namespace {

namespace fs = std::filesystem;

// Not a DataError: a run that skips bad rows must not pass over this.
std::runtime_error failure(const fs::path& folder, const std::string& cause) {
  return std::runtime_error("the cache " + folder.string() + ": " + cause);
}

std::runtime_error damage(const fs::path& folder, const std::string& sign) {
  return failure(folder, "it is damaged (" + sign + "); remove it, and it will be made again");
}

int open_or_throw(const fs::path& path, int flags) {
  const int number = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (number < 0) throw failure(path, last_error());
  return number;
}

class Environment {
 public:
  explicit Environment(fs::path path)
      : folder(std::move(path)), in_use_(open_or_throw(folder, O_RDONLY)) {
    ::flock(in_use_.number, LOCK_SH);
    MDB_env* env = nullptr;
    check(mdb_env_create(&env));
    env_.reset(env);
    mdb_env_set_userctx(env, this);
    mdb_env_set_assert(env, [](MDB_env* self, const char* message) {
      throw damage(static_cast<Environment*>(mdb_env_get_userctx(self))->folder, message);
    });
    // Only addresses: as much as it could ever hold, so that the map never has to move.
    constexpr std::uint64_t gib = 1U << 30U;
    check(mdb_env_set_mapsize(
        env, std::min(fs::space(folder).capacity / gib + 1, std::uint64_t{16'384}) * gib));
    check(mdb_env_set_maxreaders(env, 32'768));
    const Descriptor data(open_or_throw(folder / "data.mdb", O_RDONLY | O_CREAT));
    inspect([&] { (void)LmdbHeads(data.number); });
    // A power cut may undo the last commit, but leaves the rest whole.
    check(mdb_env_open(env, folder.c_str(), MDB_NOTLS | MDB_NOMETASYNC, 0666));
    check(mdb_reader_check(env, nullptr));
    Transaction no_commits = begin(0);
    const Transaction opening = begin(MDB_RDONLY);
    inspect([&] {
      const LmdbHeads heads(data.number);
      no_commits.reset();
      heads.check_trees(mdb_txn_id(opening.get()));
    });
    check(mdb_dbi_open(opening.get(), nullptr, 0, &table));
  }

  using Transaction = std::unique_ptr<MDB_txn, decltype(&mdb_txn_abort)>;

  Transaction begin(unsigned flags) const {
    MDB_txn* transaction = nullptr;
    check(mdb_txn_begin(env_.get(), nullptr, flags, &transaction));
    return {transaction, mdb_txn_abort};
  }

  std::uint64_t bytes() const {
    MDB_envinfo info{};
    MDB_stat stat{};
    check(mdb_env_info(env_.get(), &info));
    check(mdb_env_stat(env_.get(), &stat));
    return (info.me_last_pgno + 1) * stat.ms_psize;
  }

  void check(int code) const {
    if (code == MDB_INVALID || code == MDB_CORRUPTED || code == MDB_PAGE_NOTFOUND ||
        code == MDB_VERSION_MISMATCH)
      throw damage(folder, mdb_strerror(code));
    if (code != MDB_SUCCESS) throw failure(folder, mdb_strerror(code));
  }

  template <class Checks>
  void inspect(Checks checks) const {
    try {
      checks();
    } catch (const IndexDamage& sign) {
      throw damage(folder, sign.what());
    }
  }

  const fs::path folder;
  MDB_dbi table = 0;

 private:
  Descriptor in_use_;
  std::unique_ptr<MDB_env, decltype(&mdb_env_close)> env_{nullptr, mdb_env_close};
};

// LMDB's locks break if a process opens a folder twice, or uses what its parent opened.
std::shared_ptr<const Environment> share(const fs::path& folder) {
  struct Registry {
    std::mutex mutex;
    std::map<std::pair<pid_t, fs::path>, std::shared_ptr<const Environment>> open;
  };
  static const auto registry = std::make_shared<Registry>();
  std::unique_lock lock(registry->mutex);
  const std::pair key(::getpid(), folder);
  auto found = registry->open.find(key);
  if (found == registry->open.end())
    found = registry->open.emplace(key, std::make_shared<Environment>(folder)).first;
  auto counted = found->second;
  lock.unlock();
  const Environment* const environment = counted.get();
  return {environment, [all = registry, found, counted](const Environment*) mutable {
            const std::lock_guard closing(all->mutex);
            counted.reset();
            if (found->second.use_count() == 1) all->open.erase(found);
          }};
}

// Big-endian, so that LMDB's order is the numbers'.
struct Key {
  explicit Key(std::uint64_t number) : bytes(std::byteswap(number)) {}
  MDB_val* get() { return &(value = {sizeof bytes, &bytes}); }

  std::uint64_t bytes;
  MDB_val value{};
};

class DiskStore final : public Store {
 public:
  DiskStore(const fs::path& folder, std::uint64_t budget) : env_(share(folder)), budget_(budget) {}

  void get(std::span<const std::uint64_t> numbers, const Found& found) override {
    // The bytes are in the map, and stay as they are until the transaction ends.
    struct Reading {
      std::shared_ptr<const Environment> env;
      Environment::Transaction transaction;
    };
    const auto reading = std::make_shared<Reading>(Reading{env_, env_->begin(MDB_RDONLY)});
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      if (const auto bytes = find(reading->transaction, numbers[i])) found(i, *bytes, reading);
    }
  }

  bool put(std::span<const Entry> entries) override {
    Environment::Transaction writing = env_->begin(0);
    std::uint64_t room =
        std::min(budget_ - std::min(budget_, env_->bytes()), spare_room(env_->folder));
    std::size_t stored = 0;
    for (; stored < entries.size() && entries[stored].bytes.size() <= room; ++stored) {
      const auto& [number, bytes] = entries[stored];
      if (const auto old = find(writing, number)) {
        if (std::ranges::equal(*old, bytes)) continue;
        env_->inspect([&] { check_lmdb_value(*old); });
      }
      room -= bytes.size();
      MDB_val value{bytes.size(), const_cast<std::byte*>(bytes.data())};
      if (!fits(mdb_put(writing.get(), env_->table, Key(number).get(), &value, 0))) return false;
    }
    return fits(mdb_txn_commit(writing.release())) && stored == entries.size();
  }

  void erase(std::uint64_t number) override {
    Environment::Transaction writing = env_->begin(0);
    const auto old = find(writing, number);
    if (!old) return;
    env_->inspect([&] { check_lmdb_value(*old); });
    env_->check(mdb_del(writing.get(), env_->table, Key(number).get(), nullptr));
    env_->check(mdb_txn_commit(writing.release()));
  }

  // The kernel wakes a waiter when the holder ends, however it does. Only one that can be stopped
  // has to look up now and then.
  Lock lock(const std::stop_token& stop) override {
    const auto file =
        std::make_shared<Descriptor>(open_or_throw(env_->folder / "build.lock", O_RDWR | O_CREAT));
    while (::flock(file->number, stop.stop_possible() ? LOCK_EX | LOCK_NB : LOCK_EX) != 0) {
      if (errno != EWOULDBLOCK && errno != EINTR) throw failure(env_->folder, last_error());
      if (WaitPost().wait({stop, std::chrono::milliseconds(100)}) == Status::cancelled)
        throw Cancelled();
    }
    return file;
  }

  std::string name() const override { return env_->folder.string(); }

 private:
  std::optional<Bytes> find(const Environment::Transaction& transaction,
                            std::uint64_t number) const {
    MDB_val value{};
    const int code = mdb_get(transaction.get(), env_->table, Key(number).get(), &value);
    if (code == MDB_NOTFOUND) return std::nullopt;
    env_->check(code);
    return Bytes(static_cast<const std::byte*>(value.mv_data), value.mv_size);
  }

  // LMDB reports a write that a full disk cut short as EIO.
  bool fits(int code) const {
    if (code == ENOSPC || code == EDQUOT || code == EFBIG || code == EIO || code == MDB_MAP_FULL)
      return false;
    env_->check(code);
    return true;
  }

  std::shared_ptr<const Environment> env_;
  std::uint64_t budget_;
};

}  // namespace

std::shared_ptr<Store> disk_store(const fs::path& folder, CacheKey key, std::uint64_t budget) {
  std::error_code error;
  fs::create_directories(folder / key.label(), error);
  if (error) throw failure(folder, error.message());
  return std::make_shared<DiskStore>(fs::canonical(folder / key.label()), budget);
}

std::vector<CacheSize> list_disk_caches(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) throw failure(folder, error.message());
  std::vector<CacheSize> caches;
  for (const fs::directory_entry& entry : entries) {
    const std::optional<CacheKey> key = CacheKey::from_label(entry.path().filename().string());
    const std::uintmax_t bytes = fs::file_size(entry.path() / "data.mdb", error);
    if (key && !error) caches.push_back({*key, bytes});
  }
  return caches;
}

bool remove_disk_cache(const fs::path& folder, CacheKey key) {
  const fs::path own = folder / key.label();
  if (!fs::exists(own / "data.mdb")) return false;
  const Descriptor in_use(open_or_throw(own, O_RDONLY));
  if (::flock(in_use.number, LOCK_EX | LOCK_NB) != 0) throw failure(own, "it is in use");
  for (const char* const file : {"build.lock", "lock.mdb", "data.mdb"}) fs::remove(own / file);
  if (fs::is_empty(own)) fs::remove(own);
  return true;
}

}  // namespace penstock::ops
