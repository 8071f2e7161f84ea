#include "ops/loader/data_set.hpp"

#include <mutex>

#include "ops/core/digest.hpp"
#include "ops/core/text.hpp"
#include "ops/image/image_transform.hpp"
#include "ops/io/archive_reader.hpp"
#include "ops/io/files.hpp"
#include "ops/loader/cached_images.hpp"
#include "ops/loader/named_files.hpp"
#include "ops/sources/csv_list.hpp"
#include "ops/sources/generated_source.hpp"
#include "ops/sources/idx_source.hpp"
#include "ops/sources/image_folder.hpp"
#include "ops/sources/shard_folder.hpp"

namespace penstock::ops {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t usual_side = 224;

// What each kind of data can be asked for.
struct Choices {
  bool split = false, classes = false, fields = false;
};

void require_only(Choices allowed, const DataOptions& options, std::string_view kind) {
  const auto refuse = [&](std::string_view option) {
    throw std::invalid_argument(formatted("{} cannot be chosen for {}", option, kind));
  };
  if (options.split && !allowed.split) refuse("a split");
  if (!options.classes.empty() && !allowed.classes) refuse("classes");
  if (!options.fields.empty() && !allowed.fields) refuse("fields");
}

void refuse_resizing(const CropOptions& crop) {
  if (crop.resize || crop.interpolation != Interpolation::bilinear)
    throw std::invalid_argument("these images keep their size; give one, to resize them");
}

// Augments the array in a row's first column, and keeps its size.
class AugmentAtOwnSize {
 public:
  explicit AugmentAtOwnSize(const CropOptions& crop) : crop_(crop) {}

  void operator()(TensorRow& row, Random& random) {
    const Pixels image = Pixels::of(row[0]);
    transform_for({image.height, image.width})(row, random);
  }

 private:
  // Only the latest transform is kept, since a batch's rows have one size unless they are padded.
  ImageTransform transform_for(ImageSize size) {
    const std::lock_guard lock(mutex_);
    if (!latest_ || size.height != size_.height || size.width != size_.width) {
      latest_.emplace(size, /*augment=*/true, crop_);
      size_ = size;
    }
    return *latest_;
  }

  const CropOptions crop_;
  std::mutex mutex_;
  std::optional<ImageTransform> latest_;
  ImageSize size_ = 0;
};

// What is done to a row before the cache, and what after.
struct Stages {
  Stages(const DataOptions& options, std::optional<ImageSize> size, const std::string& name) {
    const std::string form =
        !size ? "as stored"
              : formatted("{} of {}{}", options.augment ? "whole for crops" : "centre",
                          to_string(*size), options.crop.description());
    request = {options.cache.value_or(CachePlace()),
               form,
               {},
               name + ", " + form,
               {options.build_workers, options.stop_building}};
    if (!size) {
      refuse_resizing(options.crop);
      options.crop.check(usual_side, options.augment);
      return;
    }
    const ImageTransform transform(*size, options.augment, options.crop);
    whole = transform;
    request.prepare = [transform](TensorRow& row) { transform.prepare(row); };
    finish = [transform](TensorRow& row, Random& random) { transform.finish(row, random); };
  }

  CacheRequest request;
  MapOp::Function finish;
  MapOp::Function whole;  // prepare and finish together, for use without a cache
};

std::string name_of_data(const DataOptions& options, std::string otherwise) {
  return options.path ? fs::absolute(*options.path).string() : std::move(otherwise);
}

DataSet with_stages(DataSet data, const DataOptions& options, const std::string& name,
                    const std::function<RowStore(const CacheRequest&)>& open_store) {
  const Stages stages(options, data.size, name);
  data.has_cache = options.cache.has_value();
  data.transform = data.has_cache ? stages.finish : stages.whole;
  if (data.has_cache) {
    data.source = std::make_shared<CacheLookupOp>(data.source, open_store(stages.request),
                                                  stages.request.prepare);
  }
  return data;
}

// Images that are already arrays keep their size, unless one is asked for.
DataSet open_arrays(DataSet data, std::size_t height, const DataOptions& options) {
  data.size = options.size || !options.augment ? options.size : height;
  return with_stages(
      data, options, name_of_data(options, "generated images"), [&](const CacheRequest& request) {
        return request.place.open(request.key_of(data.fingerprint()), request.description);
      });
}

DataSet open_generated(const DataOptions& options) {
  if (options.split) {
    throw std::invalid_argument(formatted(
        "--split {} needs a PATH: generated images have no splits", to_string(*options.split)));
  }
  require_only({}, options, "generated images");
  return open_arrays({GeneratedSource(50'000, {32, 32, 3}),
                      [] { return "generated"; },
                      {{}, {"no PATH given: running on 50000 generated images of 32 x 32 x 3"}}},
                     32, options);
}

DataSet open_idx(const fs::path& path, const DataOptions& options) {
  require_only({.split = true}, options, "IDX files");
  const auto idx = std::make_shared<IdxSource>(path, options.split);
  const auto fingerprint = [idx] {
    Digest digest;
    digest.add(0, idx->images().bytes());
    digest.add(1, std::as_bytes(idx->labels()));
    return to_string(idx->images().spec()) + ' ' + digest.hex();
  };
  return open_arrays({idx, fingerprint, {numbered_classes(idx->labels())}},
                     static_cast<std::size_t>(idx->images().shape()[1]), options);
}

DataSet open_files(const std::shared_ptr<const FileList>& files, const DataOptions& options) {
  return with_stages({files, [files] { return fingerprint_of(*files); }, files->findings(),
                      options.size.value_or(usual_side)},
                     options, name_of_data(options, "a list of files"),
                     [&](const CacheRequest& request) { return open_cache(*files, request); });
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
  require_only({.split = true, .classes = true}, options, "a folder of images");
  mark_cache_folder(path, options);
  return open_files(std::make_shared<ImageFolder>(path, options.classes, options.split), options);
}

// A folder with both images and tar archives. Either the images were extracted from the archives,
// or the archives are the data and the images are strays.
DataSet open_folder_with_archives(const fs::path& path, std::size_t archives,
                                  const DataOptions& options) {
  DataSet data = open_folder(path, options);
  const std::string how =
      formatted("give {} to load the archives as shards", (path / "*.tar").string());
  if (data.source->size() <= archives) {
    throw DataError(path,
                    formatted("it has {} images and {} tar archives; move the archives away, or {}",
                              data.source->size(), archives, how));
  }
  data.findings.notices.push_back(
      formatted("{}: its tar archives are left out; {}", path.string(), how));
  return data;
}

DataSet open_csv(const fs::path& path, const DataOptions& options) {
  CsvOptions csv{options.split, options.classes};
  for (const auto& [name, column] : options.fields) {
    if (name != "image" && name != "label")
      throw std::invalid_argument("a CSV list has the fields image and label, not " + name);
    (name == "image" ? csv.file_column : csv.label_column) = column;
  }
  return open_files(std::make_shared<FileList>(read_csv_list(path, csv)), options);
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

DataSet open_image_archive(const fs::path& path, const DataOptions& options) {
  const ImageSize size = options.size.value_or(usual_side);
  const Stages stages(options, size, name_of_data(options, ""));
  const CacheRequest& request = stages.request;
  const RowStore store = open_archive_cache(path, request);
  std::optional<ArchiveListing> built;
  const auto cache = std::make_shared<CacheOp>(
      [&] { return std::make_unique<TarStream>(path, &built.emplace()); }, store, request.prepare,
      request.parallel.workers, request.parallel.stop);
  const auto archive = std::make_shared<ImageArchive>(path, cache, options.classes, options.split,
                                                      listing_of(path, store, std::move(built)));
  return {.source = archive,
          .fingerprint = [=] { return fingerprint_of(path, *cache, *archive); },
          .findings = archive->findings(),
          .size = size,
          .transform = stages.finish,
          .has_cache = true};
}

}  // namespace

DataSet DataSet::open(const DataOptions& given) {
  if (!given.path) return open_generated(given);
  DataOptions options = given;
  const fs::path& path = options.path.emplace(expand_home(*given.path));
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    if (has_idx_images(path)) return open_idx(path, options);
    const std::vector<fs::path> shards = shards_in(path, options.split);
    if (shards.empty()) return open_folder(path, options);
    if (options.fields.empty() && ImageFolder::has_images(path))
      return open_folder_with_archives(path, shards.size(), options);
    options.split.reset();
    return of_shards(shards, options);
  }
  if (is_pattern(path) && !fs::exists(path, ignored)) return of_shards({path}, options);
  if (is_archive(path))
    return options.fields.empty() ? open_image_archive(path, options) : of_shards({path}, options);
  return has_csv_extension(path) ? open_csv(path, options) : open_idx(path, options);
}

DataSet DataSet::of_files(FileList files, const DataOptions& options) {
  require_only({}, options, "a list of files");
  return open_files(std::make_shared<FileList>(std::move(files)), options);
}

DataSet DataSet::of_shards(const std::vector<fs::path>& patterns, const DataOptions& options) {
  require_only({.fields = true}, options, "these shards");
  std::vector<fs::path> shards;
  for (const fs::path& path : patterns) {
    std::error_code ignored;
    const bool is_plain = !is_pattern(path) || fs::exists(path, ignored);
    shards.append_range(is_plain ? std::vector{path} : files_matching(path));
  }
  const auto source = std::make_shared<WebDataset>(
      shards, options.fields, Parallel{options.build_workers, options.stop_building});
  const std::string fields = joined(
      options.fields,
      [](const Field& field) { return formatted(", {}={}", field.name, field.extensions); }, "");
  const bool has_images = source->schema().lists_images();
  return with_stages(
      {source, [shards, fields] { return fingerprint_of(shards) + fields; }, source->findings(),
       has_images ? options.size.value_or(usual_side) : options.size},
      options, name_of_data(options, shards[0].string()), [&](CacheRequest request) {
        request.form += fields;
        return open_shards_cache(shards, request);
      });
}

DataSet DataSet::of_rows(Shared<Source> source, const DataOptions& options,
                         const std::string& name) {
  require_only({}, options, "a data set of your own");
  const ImageSize size = options.size.value_or(usual_side);
  const Stages stages(options, size, name);
  MapOp::Function transform = stages.whole;
  if (options.cache) {
    const CacheRequest& request = stages.request;
    const CacheKey key = request.key_of(formatted("checked {}, {} rows", name, source->size()));
    transform = through_checked_cache(request.place.open(key, request.description), request.prepare,
                                      stages.finish);
  }
  const auto at_own_size = std::make_shared<AugmentAtOwnSize>(options.crop);
  return {.source = std::move(source),
          .size = size,
          .transform =
              [options, at_own_size, transform = after_reading_files(transform)](TensorRow& row,
                                                                                 Random& random) {
                if (options.size || row.schema->lists_images()) return transform(row, random);
                if (options.augment) return (*at_own_size)(row, random);
                refuse_resizing(options.crop);
              },
          .has_cache = options.cache.has_value()};
}

}  // namespace penstock::ops
