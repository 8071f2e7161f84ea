#include "ops/loader/cached_images.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <ctime>
#include <set>

#include "ops/cache/cache_finder.hpp"
#include "ops/core/digest.hpp"
#include "ops/core/text.hpp"
#include "ops/image/formats.hpp"
#include "ops/io/files.hpp"
#include "ops/sources/tar_stream.hpp"

namespace penstock::ops {
namespace {

namespace fs = std::filesystem;

// Three hashes of some files' stat() results: sizes; those and mtimes; those, ctimes and inodes.
struct FileFacts {
  void add(std::string_view name, const char* path) {
    struct stat facts{};
    ::stat(path, &facts);  // a file that cannot be read counts as empty
    const std::array<std::int64_t, 6> numbers{
        facts.st_size,        facts.st_mtim.tv_sec,  facts.st_mtim.tv_nsec,
        facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec, static_cast<std::int64_t>(facts.st_ino)};
    for (const auto& [digest, count] : {std::pair(&sizes, 1U), {&times, 3U}, {&inodes, 6U}}) {
      digest->add(0, name);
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

// For compatibility with stored keys, plain int64 labels are hashed without their spec.
void add_labels(Digest& digest, std::size_t stream, const FileList& files) {
  const Tensor& labels = files.label_array();
  digest.add(stream, labels.bytes());
  if (labels.type() != DataType::int64 || labels.shape().rank() != 1)
    digest.add(stream, to_string(labels.spec()));
}

FileFacts facts_of(const FileList& files) {
  FileFacts facts;
  for (std::uint64_t id = 0; id < files.size(); ++id)
    facts.add(files.relative_name(id), files.name_of(id).c_str());
  for (Digest* const digest : {&facts.sizes, &facts.times, &facts.inodes})
    add_labels(*digest, 2, files);
  return facts;
}

FileFacts facts_of(std::span<const fs::path> archives) {
  FileFacts facts;
  for (const fs::path& archive : archives) facts.add(archive.filename().string(), archive.c_str());
  return facts;
}

std::uint64_t content_of(const fs::path& archive, const CacheRequest& request) {
  return naming_file(archive, [&] { return hash_file(archive.c_str(), request.parallel.stop); });
}

// Release 0.2 prepared only JPEG and PNG files, and stored any others as they were.
Prepare prepare_as_in_0_2(const CacheRequest& request) {
  return [&request](TensorRow& row) {
    const ImageFormat* const format = image_format(row[0].bytes());
    if (format != nullptr && (format->name == "JPEG" || format->name == "PNG"))
      request.prepare(row);
  };
}

std::uint64_t content_of(const FileList& files, const CacheRequest& request) {
  std::vector<std::uint64_t> hashes(files.size());
  request.parallel.for_each(files.size(), [&](std::uint64_t id) {
    try {
      hashes[id] = hash_file(files.name_of(id).c_str(), request.parallel.stop);
    } catch (const BadRow&) {  // NOLINT(bugprone-empty-catch): it is reported when it is loaded
    }
  });
  Digest digest;
  digest.add(0, std::as_bytes(std::span(hashes)));
  add_labels(digest, 1, files);
  return digest.value();
}

// Whether the store lacks this entry, or has these very bytes.
bool agrees_with(const RowStore& store, const Store::Entry& entry) {
  TensorRow stored;
  stored.id = entry.number;
  store.get({&stored, 1});
  return stored.empty() || std::ranges::equal(store.encode(stored).bytes(), entry.bytes);
}

bool holds_rows_of(const FileList& files, const RowStore& store, const CacheRequest& request) {
  const Prepare prepare = prepare_as_in_0_2(request);
  const auto holds_row = [&](std::uint64_t id) {
    TensorRow row;
    row.id = id;
    store.get({&row, 1});
    if (row.empty()) return true;
    row.clear();
    try {
      files.load(id, row);
    } catch (const BadRow&) {
      return false;
    }
    prepare(row);
    return agrees_with(store, {id, store.encode(row).bytes()});
  };
  std::atomic<bool> holds_all = true;
  request.parallel.for_each(files.size(), [&](std::uint64_t id) {
    if (holds_all && !holds_row(id)) holds_all = false;
  });
  return holds_all;
}

// A store that keeps nothing, and throws at the first entry that differs from another store's.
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
                        {std::make_shared<ComparingStore>(store), store.key()},
                        prepare_as_in_0_2(request), request.parallel.workers,
                        request.parallel.stop);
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
                    request.parallel.stop);
}

}  // namespace

CacheKey CacheRequest::key_of(const std::string& data) const {
  Digest key;
  key.add(0, data + ", " + form);
  return {key.value()};
}

RowStore open_cache(const FileList& files, const CacheRequest& request) {
  if (!request.place.is_lasting()) return request.place.open({}, request.description);
  return open_cache_of(
      "folder", facts_of(files), request, [&] { return content_of(files, request); },
      [&](const RowStore& store) { return holds_rows_of(files, store, request); });
}

RowStore open_archive_cache(const fs::path& archive, const CacheRequest& request) {
  if (!request.place.is_lasting()) return request.place.open({}, request.description);
  return open_cache_of(
      "archive", facts_of(std::span(&archive, 1)), request,
      [&] { return content_of(archive, request); },
      [&](const RowStore& store) { return holds_rows_of(archive, store, request); });
}

RowStore open_shards_cache(std::span<const fs::path> shards, const CacheRequest& request) {
  if (!request.place.is_lasting()) return request.place.open({}, request.description);
  const auto hash_content = [&] {
    std::vector<std::uint64_t> hashes(shards.size());
    request.parallel.for_each(shards.size(),
                              [&](std::uint64_t i) { hashes[i] = content_of(shards[i], request); });
    Digest digest;
    digest.add(0, std::as_bytes(std::span(hashes)));
    return digest.value();
  };
  return open_cache_of("shards", facts_of(shards), request, hash_content,
                       [](const RowStore&) { return false; });
}

std::string fingerprint_of(const FileList& files) { return facts_of(files).sizes.hex(); }
std::string fingerprint_of(std::span<const fs::path> shards) {
  return facts_of(shards).sizes.hex();
}

std::string fingerprint_of(const fs::path& path, const Source& files, const ImageArchive& archive) {
  FileFacts facts;
  facts.add("", path.c_str());
  Digest& digest = facts.sizes;
  std::set<std::string> folders;
  for (std::uint64_t id = 0; id < files.size(); ++id) {
    const std::string name = files.name_of(id);
    digest.add(0, name);
    folders.insert(name.substr(0, name.rfind('/', name.find('\0')) + 1));
  }
  // In stored states, the one class of an archive whose images lie together has no name.
  const bool is_nameless = folders.size() == 1 && archive.classes().size() == 1;
  for (const auto& [name, label] : archive.classes())
    digest.add(0, formatted("{}={}", is_nameless ? "" : name, label));
  if (!archive.split_folder().empty()) digest.add(0, archive.split_folder());
  return digest.hex();
}

}  // namespace penstock::ops
