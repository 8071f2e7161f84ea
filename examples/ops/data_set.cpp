#include "ops/data_set.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "ops/cache/cache_op.hpp"
#include "ops/digest.hpp"
#include "ops/generated_source.hpp"
#include "ops/image/image_archive.hpp"
#include "ops/image/image_folder.hpp"
#include "ops/image/image_transform.hpp"
#include "ops/image/tar_stream.hpp"
#include "ops/text.hpp"

namespace penstock::ops {
namespace {

namespace fs = std::filesystem;

enum class Times { ignored, included };

void add_text(Digest& digest, std::string_view text) {
  digest.add(0, std::as_bytes(std::span(text)));
}

void add_file(Digest& digest, std::string_view name, const char* path, Times times) {
  struct stat facts{};
  ::stat(path, &facts);  // a file that cannot be read counts as empty
  const std::array<std::int64_t, 3> numbers{facts.st_size, facts.st_mtim.tv_sec,
                                            facts.st_mtim.tv_nsec};
  add_text(digest, name);
  digest.add(1, std::as_bytes(std::span(numbers).first(times == Times::included ? 3 : 1)));
}

std::string fingerprint_of(const ImageFolder& folder, Times times) {
  Digest digest;
  for (std::uint64_t id = 0; id < folder.size(); ++id)
    add_file(digest, folder.relative_name(id), folder.name_of(id).c_str(), times);
  digest.add(2, std::as_bytes(folder.labels()));
  return digest.hex();
}

std::string fingerprint_of(const IdxSource& source) {
  Digest digest;
  digest.add(0, source.images().bytes());
  digest.add(1, std::as_bytes(source.labels()));
  return to_string(source.images().spec()) + ' ' + digest.hex();
}

std::string fingerprint_of(const fs::path& archive, const Source& files, const Classes& classes) {
  Digest digest;
  add_file(digest, "", archive.c_str(), Times::ignored);
  for (std::uint64_t id = 0; id < files.size(); ++id) add_text(digest, files.name_of(id));
  for (const auto& [name, label] : classes) add_text(digest, formatted("{}={}", name, label));
  return digest.hex();
}

// The key covers the data and all that comes before the save-point. Stored caches depend on its
// exact text.
RowStore open_cache(const DataOptions& options, const std::string& data,
                    std::optional<std::size_t> size) {
  const std::string form =
      !size ? "as stored"
            : formatted("{}{}", options.augment ? "whole for crops of " : "centre of ", *size);
  Digest key;
  add_text(key, data + ", " + form);
  const std::string name = options.path ? fs::absolute(*options.path).string() : "generated images";
  return options.cache.value_or(CachePlace()).open({key.value()}, name + ", " + form);
}

// What comes before the save-point, and what after.
std::pair<Prepare, MapOp::Function> split_transform(std::optional<std::size_t> size, bool augment) {
  if (!size) return {};
  const ImageTransform transform(*size, augment);
  return {[transform](TensorRow& row) { transform.prepare(row); },
          [transform](TensorRow& row, Random& random) { transform.finish(row, random); }};
}

DataSet with_cache_if_asked(DataSet data, const DataOptions& options,
                            const std::function<std::string()>& cached_data) {
  if (options.cache) {
    const auto [prepare, finish] = split_transform(data.size, options.augment);
    data.transform = finish;
    const auto cache = std::make_shared<CacheLookupOp>(
        data.source, open_cache(options, cached_data(), data.size), prepare);
    data.source = cache;
    data.take_misses = [cache](std::span<const std::uint64_t> ids) {
      return cache->take_misses(ids);
    };
  } else if (data.size) {
    data.transform = ImageTransform(*data.size, options.augment);
  }
  return data;
}

// Images that are already arrays keep their size, unless one is asked for.
DataSet open_arrays(DataSet data, std::int64_t height, const DataOptions& options) {
  if (!options.classes.empty())
    throw std::invalid_argument("classes can be chosen only among folders of images");
  data.size = options.size || !options.augment ? options.size : static_cast<std::size_t>(height);
  return with_cache_if_asked(data, options, data.fingerprint);
}

DataSet open_folder(const fs::path& path, const DataOptions& options) {
  const auto folder = std::make_shared<ImageFolder>(path, options.classes);
  return with_cache_if_asked({folder, options.size.value_or(224),
                              [folder] { return fingerprint_of(*folder, Times::ignored); },
                              folder->classes(), folder->notices()},
                             options,
                             [&] { return "folder " + fingerprint_of(*folder, Times::included); });
}

DataSet open_archive(const fs::path& path, const DataOptions& options) {
  Digest file;
  add_file(file, path.filename().string(), path.c_str(), Times::included);
  const std::size_t size = options.size.value_or(224);
  const auto [prepare, finish] = split_transform(size, options.augment);
  const auto cache =
      std::make_shared<CacheOp>([&] { return std::make_unique<TarStream>(path); },
                                open_cache(options, "archive " + file.hex(), size), prepare,
                                options.build_workers, options.stop_building);
  const auto archive = std::make_shared<ImageArchive>(path, cache, options.classes);
  DataSet data{archive, size, [=] { return fingerprint_of(path, *cache, archive->classes()); },
               archive->classes(), archive->notices()};
  data.transform = finish;
  // A row that this run has built counts as a miss the first time it is delivered.
  data.take_misses = [fresh =
                          std::make_shared<std::vector<bool>>(archive->size(), cache->has_built())](
                         std::span<const std::uint64_t> ids) {
    std::size_t misses = 0;
    for (const std::uint64_t id : ids) {
      misses += (*fresh)[id] ? 1 : 0;
      (*fresh)[id] = false;
    }
    return misses;
  };
  return data;
}

}  // namespace

DataSet DataSet::open(const DataOptions& options) {
  if (!options.path) {
    return open_arrays({GeneratedSource(50'000, {32, 32, 3}),
                        {},
                        [] { return "generated"; },
                        {},
                        {"no PATH given: running on 50000 generated images of 32 x 32 x 3"}},
                       32, options);
  }
  const fs::path& path = *options.path;
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  if (is_folder ? !has_idx_images(path) : TarStream::is_archive(path)) {
    if (options.split)
      throw DataError(path,
                      "it has no IDX files to split; give the path of the split's own images");
    return is_folder ? open_folder(path, options) : open_archive(path, options);
  }
  const auto idx = std::make_shared<IdxSource>(path, options.split.value_or(Split::train));
  DataSet data{idx, {}, [idx] { return fingerprint_of(*idx); }};
  for (std::int64_t label = std::ranges::max(idx->labels()); label >= 0; --label)
    data.classes.emplace(std::to_string(label), label);
  return open_arrays(data, idx->images().shape()[1], options);
}

}  // namespace penstock::ops
