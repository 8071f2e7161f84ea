#include "ops/image/cached_images.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <ctime>
#include <penstock/task_group.hpp>
#include <set>

#include "ops/cache/cache_finder.hpp"
#include "ops/digest.hpp"
#include "ops/files.hpp"
#include "ops/image/tar_stream.hpp"
#include "ops/text.hpp"

namespace penstock::ops {
namespace {

namespace fs = std::filesystem;

void add_text(Digest& digest, std::string_view text) {
  digest.add(0, std::as_bytes(std::span(text)));
}

// Three hashes of what stat() says of some files, each with more of it than the one before.
struct FileFacts {
  void add(std::string_view name, const char* path) {
    struct stat facts{};
    ::stat(path, &facts);  // a file that cannot be read counts as empty
    const std::array<std::int64_t, 6> numbers{
        facts.st_size,        facts.st_mtim.tv_sec,  facts.st_mtim.tv_nsec,
        facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec, static_cast<std::int64_t>(facts.st_ino)};
    for (const auto& [digest, count] : {std::pair(&sizes, 1U), {&times, 3U}, {&inodes, 6U}}) {
      add_text(*digest, name);
      digest->add(1, std::as_bytes(std::span(numbers).first(count)));
    }
    // A file may change again within one tick of its clock, and some file systems make times up.
    constexpr std::time_t year_2000 = 946'684'800, longest_tick = 2;
    const std::time_t changed = facts.st_ctim.tv_sec;
    if (facts.st_ino != 0 && (changed < year_2000 || changed + longest_tick >= now))
      are_reliable = false;
  }

  std::optional<std::uint64_t> stamp() const {
    return are_reliable ? std::optional(inodes.value()) : std::nullopt;
  }

  Digest sizes, times, inodes;
  bool are_reliable = true;
  std::time_t now = std::time(nullptr);
};

FileFacts facts_of(const ImageFolder& folder) {
  FileFacts facts;
  for (std::uint64_t id = 0; id < folder.size(); ++id)
    facts.add(folder.relative_name(id), folder.name_of(id).c_str());
  for (Digest* const digest : {&facts.sizes, &facts.times, &facts.inodes})
    digest->add(2, std::as_bytes(folder.labels()));
  return facts;
}

// Asks on the request's workers, and stops at the first no.
bool for_all_rows(std::uint64_t rows, const CacheRequest& request,
                  const std::function<bool(std::uint64_t)>& holds) {
  std::atomic<std::uint64_t> next = 0;
  std::atomic<bool> all_hold = true;
  TaskGroup workers;
  const std::stop_callback on_stop(request.stop, [&] { workers.cancel(); });
  for (std::size_t me = 0; me < std::min<std::uint64_t>(request.workers, rows); ++me) {
    workers.spawn("cache key", [&](const std::stop_token& stop) {
      for (std::uint64_t id = next++; id < rows && all_hold && !stop.stop_requested();
           id = next++) {
        if (!holds(id)) all_hold = false;
      }
    });
  }
  workers.join();
  return all_hold;
}

std::uint64_t content_of(const ImageFolder& folder, const CacheRequest& request) {
  std::vector<std::uint64_t> hashes(folder.size());
  for_all_rows(folder.size(), request, [&](std::uint64_t id) {
    try {
      hashes[id] = hash_file(folder.name_of(id).c_str(), request.stop);
    } catch (const BadRow&) {  // NOLINT(bugprone-empty-catch): it is reported when it is loaded
    }
    return true;
  });
  Digest digest;
  digest.add(0, std::as_bytes(std::span(hashes)));
  digest.add(1, std::as_bytes(folder.labels()));
  return digest.value();
}

// Whether the store lacks this entry, or has these very bytes.
bool agrees_with(const RowStore& store, const Store::Entry& entry) {
  TensorRow stored;
  stored.id = entry.number;
  store.get({&stored, 1});
  return stored.empty() || std::ranges::equal(store.encode(stored).bytes(), entry.bytes);
}

bool holds_rows_of(const ImageFolder& folder, const RowStore& store, const CacheRequest& request) {
  return for_all_rows(folder.size(), request, [&](std::uint64_t id) {
    TensorRow row;
    row.id = id;
    store.get({&row, 1});
    if (row.empty()) return true;
    row.clear();
    try {
      folder.load(id, row);
    } catch (const BadRow&) {
      return false;
    }
    request.prepare(row);
    return agrees_with(store, {id, store.encode(row).bytes()});
  });
}

// It keeps nothing, and throws at the first entry that another store disagrees with.
class ComparingStore final : public Store {
 public:
  struct Differs : std::exception {};

  explicit ComparingStore(RowStore other) : other_(std::move(other)) {}

  void get(std::span<const std::uint64_t> /*numbers*/, const Found& /*found*/) override {}
  bool put(std::span<const Entry> entries) override {
    for (const Entry& entry : entries) {
      if (!agrees_with(other_, entry)) throw Differs();
    }
    return true;
  }
  bool is_slow() const override { return false; }
  void erase(std::uint64_t /*number*/) override {}
  Lock lock(const std::stop_token& /*stop*/) override { return nullptr; }
  std::string name() const override { return other_.store().name(); }

 private:
  RowStore other_;
};

bool holds_rows_of(const fs::path& archive, const RowStore& store, const CacheRequest& request) {
  if (!store.get_text(RowStore::manifest)) return false;
  try {
    const CacheOp built([&] { return std::make_unique<TarStream>(archive); },
                        {std::make_shared<ComparingStore>(store), store.key()}, request.prepare,
                        request.workers, request.stop);
    return true;
  } catch (const ComparingStore::Differs&) {
    return false;
  }
}

RowStore open_cache_of(std::string_view kind, const FileFacts& facts, const CacheRequest& request,
                       std::function<std::uint64_t()> hash_content,
                       std::function<bool(const RowStore&)> holds_ours) {
  const auto key_of = [&](std::uint64_t content) {
    return request.key_of(formatted("{} of content {:016x}", kind, content));
  };
  return find_cache(request.place,
                    {facts.stamp(), std::move(hash_content), key_of,
                     request.key_of(formatted("{} {}", kind, facts.times.hex())),
                     std::move(holds_ours), request.description},
                    request.stop);
}

}  // namespace

CacheKey CacheRequest::key_of(const std::string& data) const {
  Digest key;
  add_text(key, data + ", " + form);
  return {key.value()};
}

RowStore open_cache(const ImageFolder& folder, const CacheRequest& request) {
  if (!request.place.is_lasting()) return request.place.open({}, request.description);
  return open_cache_of(
      "folder", facts_of(folder), request, [&] { return content_of(folder, request); },
      [&](const RowStore& store) { return holds_rows_of(folder, store, request); });
}

RowStore open_archive_cache(const fs::path& archive, const CacheRequest& request) {
  if (!request.place.is_lasting()) return request.place.open({}, request.description);
  FileFacts facts;
  facts.add(archive.filename().string(), archive.c_str());
  const auto hash_content = [&] {
    try {
      return hash_file(archive.c_str(), request.stop);
    } catch (const BadRow& cause) {
      throw DataError(archive, cause.what());
    }
  };
  return open_cache_of("archive", facts, request, hash_content, [&](const RowStore& store) {
    return holds_rows_of(archive, store, request);
  });
}

std::string fingerprint_of(const ImageFolder& folder) { return facts_of(folder).sizes.hex(); }

std::string fingerprint_of(const fs::path& path, const Source& files, const ImageArchive& archive) {
  FileFacts facts;
  facts.add("", path.c_str());
  Digest& digest = facts.sizes;
  std::set<std::string> folders;
  for (std::uint64_t id = 0; id < files.size(); ++id) {
    const std::string name = files.name_of(id);
    add_text(digest, name);
    folders.insert(name.substr(0, name.rfind('/', name.find('\0')) + 1));
  }
  // In stored states, the one class of an archive whose images lie together has no name.
  const bool is_nameless = folders.size() == 1 && archive.classes().size() == 1;
  for (const auto& [name, label] : archive.classes())
    add_text(digest, formatted("{}={}", is_nameless ? "" : name, label));
  if (!archive.split_folder().empty()) add_text(digest, archive.split_folder());
  return digest.hex();
}

}  // namespace penstock::ops
