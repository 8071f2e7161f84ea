// DataSet: a source of images, with its cache and what is left to do to each row. Part of Loader.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "ops/cache/cache_place.hpp"
#include "ops/image/crop.hpp"
#include "ops/pipeline/map_op.hpp"
#include "ops/sources/file_list.hpp"
#include "ops/sources/split.hpp"
#include "ops/sources/web_dataset.hpp"

namespace penstock::ops {

struct DataOptions {
  /// A folder, archive or CSV list of images, IDX files, or a folder or pattern of WebDataset
  /// shards. Without one, generated images.
  std::optional<std::filesystem::path> path = std::nullopt;
  std::optional<Split> split = std::nullopt;  ///< train by default, if there are any
  Classes classes = {};                       ///< of images; all by default

  /// By default 224 for image files, while images that are arrays already stay as they are.
  std::optional<ImageSize> size = std::nullopt;
  bool augment = false;

  /// An archive always has a cache, by default in memory, and is read into it on opening.
  std::optional<CachePlace> cache = std::nullopt;
  std::size_t build_workers = usable_cores();
  std::stop_token stop_building = {};

  CropOptions crop = {};

  /// The columns of shards' rows. For a CSV list, "image" and "label" name columns of its header.
  std::vector<Field> fields = {};
};

struct DataSet {
  /// Opens the data at `given.path`.
  static DataSet open(const DataOptions& given);

  /// These ignore options.path. Each of `patterns` is a shard, or stands for several.
  static DataSet of_files(FileList files, const DataOptions& options = {});
  static DataSet of_shards(const std::vector<std::filesystem::path>& patterns,
                           const DataOptions& options = {});

  /// A source of your own. Its images are transformed if its rows' schema lists any, or if the
  /// options ask for a size or augment. A column of text that is an image is its file's path. A
  /// cache keeps only the images, and `name` distinguishes it from other caches.
  static DataSet of_rows(Shared<Source> source, const DataOptions& options = {},
                         const std::string& name = "rows");

  Shared<Source> source;

  /// Identifies the data, and is the same for a copy of it. It reads every file's size.
  std::function<std::string()> fingerprint = [] { return "unchecked"; };

  Findings findings = {};
  std::optional<ImageSize> size = std::nullopt;
  MapOp::Function transform = {};  ///< it drops no row
  bool has_cache = false;
};

}  // namespace penstock::ops
