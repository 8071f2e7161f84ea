#include "ops/data_set.hpp"

#include <algorithm>

#include "ops/digest.hpp"
#include "ops/files.hpp"
#include "ops/generated_source.hpp"
#include "ops/image/cached_images.hpp"
#include "ops/image/image_transform.hpp"
#include "ops/image/label_files.hpp"
#include "ops/text.hpp"

namespace penstock::ops {
namespace {

namespace fs = std::filesystem;

std::string fingerprint_of(const IdxSource& source) {
  Digest digest;
  digest.add(0, source.images().bytes());
  digest.add(1, std::as_bytes(source.labels()));
  return to_string(source.images().spec()) + ' ' + digest.hex();
}

// What comes before the cache, and what after.
std::pair<CacheRequest, MapOp::Function> around_cache(const DataOptions& options,
                                                      std::optional<std::size_t> size) {
  const std::string form =
      !size ? "as stored"
            : formatted("{} of {}", options.augment ? "whole for crops" : "centre", *size);
  const std::string name = options.path ? fs::absolute(*options.path).string() : "generated images";
  CacheRequest request{options.cache.value_or(CachePlace()),
                       form,
                       {},
                       name + ", " + form,
                       options.build_workers,
                       options.stop_building};
  if (!size) return {request, {}};
  const ImageTransform transform(*size, options.augment);
  request.prepare = [transform](TensorRow& row) { transform.prepare(row); };
  return {request, [transform](TensorRow& row, Random& random) { transform.finish(row, random); }};
}

DataSet with_cache_if_asked(DataSet data, const DataOptions& options,
                            const std::function<RowStore(const CacheRequest&)>& open_store) {
  if (options.cache) {
    const auto [request, finish] = around_cache(options, data.size);
    data.transform = finish;
    const auto cache =
        std::make_shared<CacheLookupOp>(data.source, open_store(request), request.prepare);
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
  return with_cache_if_asked(data, options, [&](const CacheRequest& request) {
    return request.place.open(request.key_of(data.fingerprint()), request.description);
  });
}

// A cache's folder inside the data must not pass for a class, in this run or once it is empty.
void mark_cache_folder(const fs::path& data, const DataOptions& options) {
  const std::optional<fs::path> folder = options.cache.and_then(&CachePlace::folder);
  if (!folder || folder->empty()) return;
  const fs::path way =
      fs::weakly_canonical(fs::absolute(*folder)).lexically_relative(fs::canonical(data));
  if (std::error_code read_only; *way.begin() != "..")
    fs::create_directories(*folder / cache_marker, read_only);
}

DataSet open_folder(const fs::path& path, const DataOptions& options) {
  mark_cache_folder(path, options);
  const auto folder = std::make_shared<ImageFolder>(path, options.classes, options.split);
  return with_cache_if_asked(
      {folder, options.size.value_or(224), [folder] { return fingerprint_of(*folder); },
       folder->classes(), folder->notices()},
      options, [&](const CacheRequest& request) { return open_cache(*folder, request); });
}

// The listing comes from building the cache. A cache of release 0.2 or before has none.
ArchiveListing listing_of(const fs::path& path, const RowStore& store,
                          std::optional<ArchiveListing> built) {
  if (!built) {
    if (const auto stored = store.get_text(RowStore::listing))
      return ArchiveListing::parse(*stored);
    TarStream stream(path, &built.emplace());
    TensorRow row;
    for (std::string name; stream.next(row, name);) row.clear();
  }
  store.put_text(RowStore::listing, built->text());
  return *std::move(built);
}

DataSet open_archive(const fs::path& path, const DataOptions& options) {
  const std::size_t size = options.size.value_or(224);
  const auto [request, finish] = around_cache(options, size);
  const RowStore store = open_archive_cache(path, request);
  std::optional<ArchiveListing> built;
  const auto cache =
      std::make_shared<CacheOp>([&] { return std::make_unique<TarStream>(path, &built.emplace()); },
                                store, request.prepare, request.workers, request.stop);
  const auto archive = std::make_shared<ImageArchive>(path, cache, options.classes, options.split,
                                                      listing_of(path, store, std::move(built)));
  DataSet data{archive, size, [=] { return fingerprint_of(path, *cache, *archive); },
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

DataSet DataSet::open(const DataOptions& given) {
  if (!given.path) {
    if (given.split) {
      throw std::invalid_argument(formatted(
          "--split {} needs a PATH: generated images have no splits", to_string(*given.split)));
    }
    return open_arrays({GeneratedSource(50'000, {32, 32, 3}),
                        {},
                        [] { return "generated"; },
                        {},
                        {"no PATH given: running on 50000 generated images of 32 x 32 x 3"}},
                       32, given);
  }
  DataOptions options = given;
  const fs::path& path = options.path.emplace(expand_home(*given.path));
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  if (is_folder ? !has_idx_images(path) : TarStream::is_archive(path))
    return is_folder ? open_folder(path, options) : open_archive(path, options);
  const auto idx = std::make_shared<IdxSource>(path, options.split);
  return open_arrays(
      {idx, {}, [idx] { return fingerprint_of(*idx); }, numbered_classes(idx->labels())},
      idx->images().shape()[1], options);
}

}  // namespace penstock::ops
