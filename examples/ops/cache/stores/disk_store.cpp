#include "ops/cache/stores/disk_store.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <mutex>
#include <penstock/wait_post.hpp>
#include <ranges>
#include <system_error>

#include "ops/cache/row_store.hpp"
#include "ops/cache/stores/lmdb_map.hpp"
#include "ops/cache/stores/lock_file.hpp"
#include "ops/io/files.hpp"

namespace penstock::ops {
namespace {

namespace fs = std::filesystem;

// The locks, each on one byte of data.mdb.
//
// LMDB needs one writer at a time, and no reader of a transaction older than the newest while it
// writes the next. So a reader of transaction t locks byte t % 2 shared, and the writer of t locks
// it exclusively. The writer waits only for the last readers of t - 2, and no reader waits for it.
constexpr int writer_byte = 2, builder_byte = 3, in_use_byte = 4;

int byte_of(std::uint64_t transaction) noexcept { return static_cast<int>(transaction % 2); }

constexpr auto shared_lock = LockFile::Kind::shared, exclusive_lock = LockFile::Kind::exclusive;

fs::path data_file(const fs::path& folder) { return folder / "data.mdb"; }

// A cache's data file, open for writing if permitted. While it is open the cache cannot be removed.
struct CacheFile {
  explicit CacheFile(fs::path path) : folder(std::move(path)) {
    try {
      try {
        writing = std::make_unique<LockFile>(data_file(folder), O_RDWR | O_CREAT);
      } catch (const std::system_error& error) {
        const int code = error.code().value();
        if ((code != EROFS && code != EACCES) || !fs::exists(data_file(folder))) throw;
      }
      reading = std::make_unique<LockFile>(data_file(folder), O_RDONLY);
    } catch (const std::system_error& error) {
      throw cache_failure(folder, error.code().message());
    }
    reading->lock(in_use_byte, shared_lock);
  }

  template <class Checks>
  void inspect(Checks checks) const {
    try {
      checks();
    } catch (const IndexDamage& sign) {
      throw cache_damage(folder, sign.what());
    }
  }

  fs::path folder;
  std::unique_ptr<LockFile> reading;
  std::unique_ptr<LockFile> writing;  // null if the file is read-only
};

// One shared lock for all the threads that read a transaction.
class Readers {
 public:
  Readers(const LockFile& file, int byte) noexcept : file_(file), byte_(byte) {}

  void lock() {
    const std::lock_guard guard(mutex_);
    if (count_ == 0) file_.lock(byte_, shared_lock);
    ++count_;
  }
  void unlock() noexcept {
    const std::lock_guard guard(mutex_);
    if (--count_ == 0) file_.unlock(byte_);
  }

 private:
  const LockFile& file_;
  const int byte_;
  std::mutex mutex_;
  std::size_t count_ = 0;
};

class DiskStore final : public Store {
 public:
  DiskStore(CacheFile file, std::uint64_t budget) : file_(std::move(file)), budget_(budget) {
    if (file_.writing) create_if_empty();
    const ByteLock no_commits(*file_.reading, writer_byte, shared_lock);
    file_.inspect([&] { check_lmdb_index(file_.reading->descriptor(), linked_lmdb_format); });
    (void)map_with_room(0);
  }

  void get(std::span<const std::uint64_t> numbers, const Found& found) override {
    const auto reading = std::make_shared<Reading>();
    while (!try_to_read(numbers, *reading)) {
    }
    for (const auto& [index, bytes] : reading->values) found(index, bytes, reading);
  }

  bool put(std::span<const Entry> entries) override {
    if (!file_.writing) return false;
    std::uint64_t pages_and_index = 0;
    for (const Entry& entry : entries) pages_and_index += entry.bytes.size() + 4 * page_size_;
    try {
      Writing writing(*this, pages_and_index);
      std::uint64_t room = std::min(budget_ - std::min(budget_, writing.map->bytes_used()),
                                    spare_room(file_.folder));
      std::size_t stored = 0;
      for (; stored < entries.size() && entries[stored].bytes.size() <= room; ++stored) {
        const Entry& entry = entries[stored];
        if (const auto old = writing.map->find(writing.transaction, entry.number)) {
          if (std::ranges::equal(*old, entry.bytes)) continue;
          file_.inspect([&] { check_lmdb_value(*old, linked_lmdb_format); });
        }
        room -= entry.bytes.size();
        if (!writing.map->put(writing.transaction, entry)) return false;
      }
      return writing.map->commit(std::move(writing.transaction)) && stored == entries.size();
    } catch (const std::bad_alloc&) {  // a limit on the address space
      return false;
    }
  }

  void erase(std::uint64_t number) override {
    require_writable();
    Writing writing(*this, 0);
    const auto old = writing.map->find(writing.transaction, number);
    if (!old) return;
    file_.inspect([&] { check_lmdb_value(*old, linked_lmdb_format); });
    writing.map->erase(writing.transaction, number);
    if (!writing.map->commit(std::move(writing.transaction)))
      throw cache_failure(file_.folder, "its disk is full");
  }

  // The kernel wakes a waiter however the lock's holder exits. Only a wait that can be cancelled
  // has to poll.
  Lock lock(const std::stop_token& stop) override {
    require_writable();
    const auto file = std::make_shared<LockFile>(data_file(file_.folder), O_RDWR);
    if (!stop.stop_possible()) file->lock(builder_byte, exclusive_lock);
    while (!file->try_lock(builder_byte, exclusive_lock)) {
      if (WaitPost().wait({stop, std::chrono::milliseconds(100)}) == Status::cancelled)
        throw Cancelled();
    }
    return file;
  }

  std::string name() const override { return file_.folder.string(); }

 private:
  using Map = std::shared_ptr<const LmdbMap>;

  // The values from one get(). A large row has its own pages, which never change, so it is read in
  // place. Any other value is copied.
  struct Reading {
    Map map;
    std::vector<std::pair<std::size_t, Bytes>> values;
    std::vector<std::vector<std::byte>> copies;
  };

  struct Writing {
    Writing(DiskStore& store, std::uint64_t room)
        : one_thread(store.writing_),
          one_process(*store.file_.writing, writer_byte, exclusive_lock),
          map(store.map_with_room(room)),
          no_old_readers(*store.file_.writing, byte_of(map->newest_transaction() + 1),
                         exclusive_lock),
          transaction(map->begin(0)) {}

    std::lock_guard<std::mutex> one_thread;
    ByteLock one_process;
    Map map;
    ByteLock no_old_readers;
    LmdbMap::Transaction transaction;
  };

  // A full disk must not leave half of the first pages, which would pass for damage.
  void create_if_empty() {
    const ByteLock one_process(*file_.writing, writer_byte, exclusive_lock);
    if (fs::file_size(data_file(file_.folder)) != 0) return;
    try {
      const LmdbMap first_pages(file_.folder, /*size=*/0, /*is_writable=*/true);
    } catch (...) {
      fs::resize_file(data_file(file_.folder), 0);
      throw;
    }
  }

  void require_writable() const {
    if (!file_.writing)
      throw cache_failure(file_.folder, "it is read-only, and is unfinished or damaged");
  }

  Map current_map() {
    const std::lock_guard lock(mapping_);
    return map_;
  }

  // The map doubles as the file grows. An older one lasts as long as rows point into it.
  Map map_with_room(std::uint64_t room) {
    constexpr std::uint64_t for_the_index = std::uint64_t{16} << 20U;
    const std::lock_guard lock(mapping_);
    const std::uint64_t used = map_ ? map_->bytes_used() : fs::file_size(data_file(file_.folder));
    const std::uint64_t needed = used + room + for_the_index;
    if (map_ && needed <= map_->size()) return map_;
    const bool is_writable = file_.writing != nullptr;
    try {
      map_ = std::make_shared<LmdbMap>(file_.folder, 2 * needed, is_writable);
    } catch (const std::bad_alloc&) {
      map_ = std::make_shared<LmdbMap>(file_.folder, needed, is_writable);
    }
    return map_;
  }

  // Returns false if a commit intervened, and the caller must retry.
  bool try_to_read(std::span<const std::uint64_t> numbers, Reading& reading) {
    reading.map = current_map();
    const std::uint64_t newest = reading.map->newest_transaction();
    const std::lock_guard lock(readers_[newest % 2]);
    const LmdbMap::Transaction transaction = reading.map->begin(MDB_RDONLY);
    if (!transaction) (void)map_with_room(0);
    if (!transaction || mdb_txn_id(transaction.get()) != newest) return false;
    reading.values.reserve(numbers.size());
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      std::optional<Bytes> bytes = reading.map->find(transaction, numbers[i]);
      if (bytes && (bytes->size() < page_size_ / 2 || numbers[i] >= RowStore::content))
        bytes = reading.copies.emplace_back(std::from_range, *bytes);
      if (bytes) reading.values.emplace_back(i, *bytes);
    }
    return true;
  }

  const CacheFile file_;
  const std::uint64_t budget_;
  const std::size_t page_size_ = static_cast<std::size_t>(::getpagesize());
  std::array<Readers, 2> readers_{{{*file_.reading, 0}, {*file_.reading, 1}}};
  std::mutex writing_;
  std::mutex mapping_;
  Map map_;
};

// A cache that another major version of LMDB wrote. It can be read, but not written.
class ForeignStore final : public Store {
 public:
  ForeignStore(CacheFile file, LmdbFormat format) : file_(std::move(file)) {
    const ByteLock no_commits(*file_.reading, writer_byte, shared_lock);
    file_.inspect([&] {
      check_lmdb_index(file_.reading->descriptor(), format,
                       [&](LmdbValue value) { values_.push_back(value); });
    });
  }

  void get(std::span<const std::uint64_t> numbers, const Found& found) override {
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const auto value = std::ranges::lower_bound(values_, numbers[i], {}, &LmdbValue::number);
      if (value == values_.end() || value->number != numbers[i]) continue;
      if (const auto bytes = read_part(file_.reading->descriptor(), value->offset, value->size))
        found(i, bytes->bytes(), bytes);
    }
  }

  bool put(std::span<const Entry> /*entries*/) override { return false; }
  void erase(std::uint64_t /*number*/) override { throw unusable(); }
  Lock lock(const std::stop_token& /*stop*/) override { throw unusable(); }
  std::string name() const override { return file_.folder.string(); }

 private:
  std::runtime_error unusable() const {
    return cache_failure(
        file_.folder,
        "another version of LMDB wrote it, and it is unfinished or damaged; remove it");
  }

  const CacheFile file_;
  std::vector<LmdbValue> values_;
};

}  // namespace

std::shared_ptr<Store> disk_store(const fs::path& folder, CacheKey key, std::uint64_t budget) {
  std::error_code error;
  fs::create_directories(folder / key.label(), error);
  if (error) throw cache_failure(folder, error.message());
  CacheFile file(fs::canonical(folder / key.label()));
  const LmdbFormat format = lmdb_format_of(file.reading->descriptor(), linked_lmdb_format);
  if (format != linked_lmdb_format) return std::make_shared<ForeignStore>(std::move(file), format);
  return std::make_shared<DiskStore>(std::move(file), budget);
}

std::vector<CacheSize> list_disk_caches(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) throw cache_failure(folder, error.message());
  std::vector<CacheSize> caches;
  for (const fs::directory_entry& entry : entries) {
    const std::optional<CacheKey> key = CacheKey::from_label(entry.path().filename().string());
    const std::uintmax_t bytes = fs::file_size(data_file(entry.path()), error);
    if (key && !error) caches.push_back({*key, bytes});
  }
  return caches;
}

bool remove_disk_cache(const fs::path& folder, CacheKey key) {
  const fs::path own = folder / key.label();
  if (!fs::exists(data_file(own))) return false;
  const LockFile file(data_file(own), O_RDWR);
  if (!file.try_lock(in_use_byte, exclusive_lock)) throw cache_failure(own, "it is in use");
  for (const char* const name : {"build.lock", "lock.mdb", "data.mdb"}) fs::remove(own / name);
  if (fs::is_empty(own)) fs::remove(own);
  return true;
}

}  // namespace penstock::ops
