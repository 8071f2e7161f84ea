// DataSet: what a path holds, opened as a source, through a cache if there is one. Part of Loader.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "ops/cache/cache_place.hpp"
#include "ops/idx_source.hpp"
#include "ops/image/classes.hpp"
#include "ops/map_op.hpp"

namespace penstock::ops {

struct DataOptions {
  /// A folder or tar archive of images, or IDX files. Without one, generated images.
  std::optional<std::filesystem::path> path = std::nullopt;
  std::optional<Split> split = std::nullopt;  ///< train by default, if there are any
  Classes classes = {};                       ///< of images; all by default

  /// The side of the images. By default 224 for image files, while IDX images stay as they are.
  std::optional<std::size_t> size = std::nullopt;
  bool augment = false;

  /// An archive always has one, by default in memory, and is read into it on opening.
  std::optional<CachePlace> cache = std::nullopt;
  std::size_t build_workers = usable_cores();
  std::stop_token stop_building = {};
};

struct DataSet {
  static DataSet open(const DataOptions& given);

  Shared<Source> source;
  std::optional<std::size_t> size;

  /// The same for a copy of the data. It looks at every file's size.
  std::function<std::string()> fingerprint;

  Classes classes = {};
  std::vector<std::string> notices = {};

  /// What is left to do to each row, if anything.
  MapOp::Function transform = {};

  /// With a cache: how many of these rows, which a consumer was just given, had to be loaded.
  std::function<std::size_t(std::span<const std::uint64_t>)> take_misses = {};
};

}  // namespace penstock::ops
