#include "ops/image/image_folder.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <system_error>
#include <utility>

#include "ops/data_error.hpp"
#include "ops/files.hpp"
#include "ops/image/formats.hpp"
#include "ops/text.hpp"

namespace penstock::ops {
namespace {

namespace fs = std::filesystem;

struct Listing {
  std::vector<std::string> images, folders;  // sorted
};

bool is_image(const fs::path& file, const std::string& name) {
  const NameSays verdict = judge_name(name);
  if (verdict != NameSays::nothing) return verdict == NameSays::image;
  try {
    return !image_format(read_file(file.c_str(), signature_length).bytes()).empty();
  } catch (const BadRow&) {
    return false;
  }
}

Listing list(const fs::path& folder) {
  Listing listing;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error)) {
    std::string name = entry->path().filename().string();
    if (is_hidden(name)) continue;
    if (std::error_code broken_link; entry->is_directory(broken_link)) {
      listing.folders.push_back(std::move(name));
    } else if (is_image(entry->path(), name)) {
      listing.images.push_back(std::move(name));
    } else if (broken_link && judge_name(name) == NameSays::nothing) {
      // Left out, a class on a disk that is not mounted would change the others' labels.
      throw DataError(entry->path(), "the link cannot be followed: " + broken_link.message());
    }
  }
  if (error) throw DataError(folder, error.message());
  std::ranges::sort(listing.images);
  std::ranges::sort(listing.folders);
  return listing;
}

class Visited {
 public:
  /// False if it had been.
  bool visit(const fs::path& folder) {
    struct stat facts{};
    if (::stat(folder.c_str(), &facts) != 0) throw DataError(folder, last_error());
    return seen_.emplace(facts.st_dev, facts.st_ino).second;
  }

 private:
  std::set<std::pair<dev_t, ino_t>> seen_;
};

// A link to the root or above it leads back to the whole data set.
Visited root_and_above(const fs::path& root) {
  Visited visited;
  for (fs::path folder = fs::canonical(root); visited.visit(folder) && folder.has_relative_path();)
    folder = folder.parent_path();
  return visited;
}

}  // namespace

ImageFolder::ImageFolder(const fs::path& root, Classes classes)
    : root_((root / "").string()), classes_(std::move(classes)) {
  const Listing top = list(root);
  const Visited above = root_and_above(root);
  const bool are_chosen = !classes_.empty();
  for (const std::string& name : top.folders) {
    if (!are_chosen && Visited(above).visit(root / name))
      classes_.emplace(name, std::ssize(classes_));
  }

  for (const auto& [name, label] : classes_) {
    Visited visited = above;
    const std::size_t before = labels_.size();
    for (std::vector<std::string> to_do{name}; !to_do.empty();) {
      const std::string folder = to_do.back() + '/';
      to_do.pop_back();
      if (!visited.visit(root_ + folder)) continue;
      const Listing listing = list(root_ + folder);
      for (const std::string& image : listing.images) add(folder + image, label);
      for (const std::string& inner : std::views::reverse(listing.folders))
        to_do.push_back(folder + inner);
    }
    if (labels_.size() == before) notices_.push_back(root_ + name + ": this class has no images");
  }

  if (labels_.empty() && !are_chosen) {
    notices_.clear();
    classes_ = {{fs::canonical(root).filename().string(), 0}};
    for (const std::string& image : top.images) add(image, 0);
  } else if (!top.images.empty() && !are_chosen) {
    notices_.push_back(
        formatted("{}: {} images such as {} are in no class's folder, and are left out",
                  root.string(), top.images.size(), top.images[0]));
  }
  if (labels_.empty()) throw DataError(root, "there are no images in this folder");
}

void ImageFolder::add(const std::string& name, std::int64_t label) {
  names_ += name;
  name_starts_.push_back(names_.size());
  labels_.push_back(label);
}

std::string_view ImageFolder::relative_name(std::uint64_t id) const {
  const std::size_t end = name_starts_.at(id + 1);
  return std::string_view(names_).substr(name_starts_[id], end - name_starts_[id]);
}

void ImageFolder::load(std::uint64_t id, TensorRow& row) const {
  row.push_back(read_file(name_of(id).c_str()));
  row.push_back(Tensor::scalar(labels_[id]));
}

}  // namespace penstock::ops
