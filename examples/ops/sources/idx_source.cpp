#include "ops/sources/idx_source.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <regex>
#include <string>
#include <system_error>

#include "ops/core/data_error.hpp"
#include "ops/core/text.hpp"
#include "ops/sources/idx_file.hpp"

namespace penstock::ops {
namespace {

namespace fs = std::filesystem;

struct IdxName {
  std::string set;  // what a pair has in common, such as "t10k-"
  bool is_images = false;
  bool is_gzipped = false;
};

// Made as the program starts. A function's own static could be half made when another thread forks.
const std::regex idx_name(R"((|[^.].*)(images|labels)(?:[-._]idx\d)?(?:[-._]ubyte)?(\.gz)?)");

std::optional<IdxName> parse(const fs::path& file) {
  const std::string name = lower_case(file.filename().string());
  // The regex is too slow to try on each of a million photos.
  if (!name.contains("images") && !name.contains("labels")) return std::nullopt;
  std::smatch parts;
  if (!std::regex_match(name, parts, idx_name)) return std::nullopt;
  return IdxName{parts[1], parts[2] == "images", parts[3].matched};
}

std::map<std::string, IdxPair> pairs_in(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder.empty() ? "." : folder, error);
  if (error) throw DataError(folder, error.message());
  std::map<std::string, IdxPair> pairs;
  for (const fs::directory_entry& entry : entries) {
    const std::optional<IdxName> name = parse(entry.path());
    if (!name || entry.is_directory(error)) continue;
    fs::path& file = name->is_images ? pairs[name->set].images : pairs[name->set].labels;
    if (file.empty() ||
        std::pair(name->is_gzipped, entry.path()) < std::pair(parse(file)->is_gzipped, file)) {
      file = entry.path();
    }
  }
  return pairs;
}

IdxPair pair_of_file(const fs::path& file) {
  const std::optional<IdxName> name = parse(file);
  if (!name) {
    const IdxFile is_it_even_idx(file);
    throw DataError(
        file,
        "cannot tell its pair from its name; name them like train-images-idx3-ubyte and "
        "train-labels-idx1-ubyte");
  }
  IdxPair pair = pairs_in(file.parent_path())[name->set];
  (name->is_images ? pair.images : pair.labels) = file;
  return pair;
}

// By the last word of what a pair's names have in common, such as "emnist-digits-train-".
std::optional<Split> split_of(std::string_view set) {
  set = set.substr(0, set.find_last_not_of("-._") + 1);
  set = set.substr(set.find_last_of("-._") + 1);
  return set == "t10k" ? Split::test : split_named(set);
}

IdxPair pair_in_folder(const fs::path& folder, Split split) {
  std::map<std::string, IdxPair> pairs = pairs_in(folder);
  std::erase_if(pairs, [&](const auto& pair) { return split_of(pair.first) != split; });
  if (pairs.empty()) {
    throw DataError(folder,
                    formatted("no IDX files such as {}-images-idx3-ubyte are in this folder",
                              split == Split::test ? "t10k" : to_string(split)));
  }
  if (pairs.size() > 1) {
    throw DataError(folder, "it has several data sets, such as " + pairs.begin()->first + "* and " +
                                pairs.rbegin()->first + "*; give the path of one's images");
  }
  return pairs.begin()->second;
}

}  // namespace

bool has_idx_images(const fs::path& folder) {
  return std::ranges::any_of(pairs_in(folder),
                             [](const auto& pair) { return !pair.second.images.empty(); });
}

IdxPair find_idx_pair(const fs::path& path, std::optional<Split> split) {
  std::error_code error;
  const bool is_folder = fs::is_directory(path, error);
  if (error) throw DataError(path, error.message());
  IdxPair pair =
      is_folder ? pair_in_folder(path, split.value_or(Split::train)) : pair_of_file(path);
  if (!is_folder && split && split_of(parse(path)->set) != split)
    throw DataError(path,
                    formatted("it is not of the split {}; give its folder", to_string(*split)));
  if (pair.labels.empty()) throw DataError(pair.images, "its labels file is missing");
  if (pair.images.empty()) throw DataError(pair.labels, "its images file is missing");
  return pair;
}

IdxSource::IdxSource(const IdxPair& files) {
  IdxFile images(files.images);
  IdxFile labels(files.labels);
  const Shape& shape = images.shape();
  if (shape.rank() != 3 && shape.rank() != 4) {
    throw DataError(
        files.images,
        formatted("wrong magic number for images, which have 3 or 4 axes, not {}", shape.rank()));
  }
  if (labels.shape().rank() != 1) {
    throw DataError(files.labels,
                    formatted("wrong magic number for labels, which have 1 axis, not {}",
                              labels.shape().rank()));
  }
  if (shape[0] != labels.shape()[0]) {
    throw DataError(files.labels, formatted("it has {} labels, but {} has {} images",
                                            labels.shape()[0], files.images.string(), shape[0]));
  }
  image_ = {DataType::uint8, {shape[1], shape[2], shape.rank() == 4 ? shape[3] : 1}};
  const Tensor narrow = labels.read();
  labels_.assign(narrow.values<std::uint8_t>().begin(), narrow.values<std::uint8_t>().end());
  images_ = images.read();
}

void IdxSource::load(std::uint64_t id, TensorRow& row) const {
  const auto index = static_cast<std::size_t>(id);
  const std::int64_t& label = labels_.at(index);
  row.emplace_back(image_, &images_.bytes()[index * image_.bytes()]);
  row.emplace_back(label_, reinterpret_cast<const std::byte*>(&label));
}

}  // namespace penstock::ops
