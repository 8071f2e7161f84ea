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
#include "ops/image/label_files.hpp"
#include "ops/image/layout.hpp"
#include "ops/text.hpp"

namespace penstock::ops {
namespace {

namespace fs = std::filesystem;

struct Listing {
  std::vector<std::string> images, folders, label_files;  // sorted, if it is whole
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

Listing list(const fs::path& folder, FolderTree::Extent extent = FolderTree::Extent::whole) {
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
      if (extent == FolderTree::Extent::to_first_image) return listing;
    } else if (is_label_file(name)) {
      listing.label_files.push_back(std::move(name));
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

class DiskTree final : public FolderTree {
 public:
  DiskTree(fs::path root, const Visited& above) : root_(std::move(root)), above_(above) {}

  Contents contents(const std::string& folder, Extent extent) const override {
    const Listing listing = list(root_ / folder, extent);
    Contents contents{{}, !listing.images.empty()};
    for (const std::string& name : listing.folders) {
      if (!leads_back(fs::path(folder) / name)) contents.add_folder(name);
    }
    return contents;
  }

  fs::path path() const override { return fs::canonical(root_); }

 private:
  // Whether it is a link to a folder on the way to it.
  bool leads_back(const fs::path& folder) const {
    if (!fs::is_symlink(root_ / folder)) return false;
    Visited visited = above_;
    for (fs::path outer = folder.parent_path(); !outer.empty(); outer = outer.parent_path())
      visited.visit(root_ / outer);
    return !visited.visit(root_ / folder);
  }

  fs::path root_;
  const Visited& above_;
};

std::string read_label_file(const std::string& path) {
  try {
    const Tensor text = read_file(path.c_str(), longest_label);
    return {reinterpret_cast<const char*>(text.bytes().data()), text.bytes().size()};
  } catch (const BadRow& cause) {
    throw DataError(path, cause.what());
  }
}

}  // namespace

ImageFolder::ImageFolder(const fs::path& root, const Classes& classes, std::optional<Split> split)
    : root_((root / "").string()) {
  if (std::error_code error; !fs::is_directory(root, error))
    throw DataError(root, error ? error.message() : "not a folder");
  Visited above = root_and_above(root);
  Layout layout = Layout::of(DiskTree(root, above), classes, split);
  above.visit(root_ + layout.top);
  classes_ = std::move(layout.classes);
  notices_ = std::move(layout.notices);

  LabelFiles label_files;
  const auto add_all = [&](const std::string& folder, const Listing& listing, std::int64_t label) {
    for (const std::string& image : listing.images) add(folder + image, label);
    for (const std::string& name : listing.label_files) {
      const std::string path = folder + name;
      label_files[path] = read_label_file(root_ + path);
    }
  };
  for (const std::string& name : layout.folders) {
    Visited visited = above;
    const std::size_t before = labels_.size();
    for (std::vector<std::string> to_do{layout.top + name}; !to_do.empty();) {
      const std::string folder = to_do.back() + '/';
      to_do.pop_back();
      if (!visited.visit(root_ + folder)) continue;
      const Listing listing = list(root_ + folder);
      add_all(folder, listing, classes_.at(name));
      for (const std::string& inner : std::views::reverse(listing.folders))
        to_do.push_back(folder + inner);
    }
    if (labels_.size() == before)
      notices_.push_back(root_ + layout.top + name + ": this class has no images");
  }

  if (classes.empty()) {
    const Listing top = list(root_ + layout.top);
    if (layout.folders.empty()) {
      add_all(layout.top, top, 0);
    } else if (!top.images.empty()) {
      notices_.push_back(
          formatted("{}{}: {} images such as {} are in no class's folder, and are left out", root_,
                    layout.top, top.images.size(), top.images[0]));
    }
    const auto path_of = [this](std::size_t id) { return std::string(relative_name(id)); };
    if (auto numbered = read_label_files(label_files, root, path_of, labels_))
      classes_ = *std::move(numbered);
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
