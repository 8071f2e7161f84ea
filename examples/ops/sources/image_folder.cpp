#include "ops/sources/image_folder.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <system_error>
#include <utility>

#include "ops/core/data_error.hpp"
#include "ops/image/formats.hpp"
#include "ops/io/files.hpp"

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
    return image_format(read_file(file.c_str(), signature_length).bytes()) != nullptr;
  } catch (const BadRow&) {
    return false;
  }
}

Listing list_folder(const fs::path& folder, FolderTree::Extent extent = FolderTree::Extent::whole) {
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
      // A class on an unmounted disk cannot be left out: that would change the others' labels.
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
  /// Marks a folder as visited. Returns false if it already was.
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

std::string read_label_file(const fs::path& path) {
  return naming_file(path,
                     [&] { return std::string(read_file(path.c_str(), longest_label).chars()); });
}

class DiskTree final : public FolderTree {
 public:
  explicit DiskTree(fs::path root) : root_(std::move(root)) {
    if (std::error_code error; !fs::is_directory(root_, error))
      throw DataError(root_, error ? error.message() : "not a folder");
    above_ = root_and_above(root_);
  }

  Contents contents(const std::string& folder, Extent extent) const override {
    const Listing listing = list_folder(root_ / folder, extent);
    Contents contents{{}, listing.images.empty() ? "" : listing.images[0]};
    for (const std::string& name : listing.folders) {
      if (!leads_back(fs::path(folder) / name)) contents.add_folder(name);
    }
    return contents;
  }

  void list(const std::string& top, const std::string& start, FileNames& images,
            LabelFiles& label_files) const override {
    Visited visited = above_;
    visited.visit(root_ / top);
    for (std::vector<std::string> to_do{start}; !to_do.empty();) {
      const std::string folder = std::move(to_do.back());
      to_do.pop_back();
      if (folder != top && !visited.visit(root_ / folder)) continue;
      const Listing listing = list_folder(root_ / folder);
      for (const std::string& name : listing.images) images.add(folder + name);
      for (const std::string& name : listing.label_files)
        label_files[folder + name] = read_label_file(root_ / folder / name);
      for (const std::string& inner : std::views::reverse(listing.folders))
        to_do.push_back(folder + inner + '/');
    }
  }

  fs::path path() const override { return fs::canonical(root_); }

 private:
  // Whether the folder is a link to one of its own ancestors.
  bool leads_back(const fs::path& folder) const {
    if (!fs::is_symlink(root_ / folder)) return false;
    Visited visited = above_;
    for (fs::path outer = folder.parent_path(); !outer.empty(); outer = outer.parent_path())
      visited.visit(root_ / outer);
    return !visited.visit(root_ / folder);
  }

  fs::path root_;
  Visited above_;
};

}  // namespace

ImageFolder::ImageFolder(const fs::path& root, const Classes& classes, std::optional<Split> split)
    : ImageFolder(ImageIndex::of(DiskTree(root), classes, split), root) {}

ImageFolder::ImageFolder(ImageIndex index, const fs::path& root)
    : FileList((root / "").string(), std::move(index.paths), index.labels,
               std::move(index.findings)) {}

bool ImageFolder::has_images(const fs::path& root) { return holds_images(DiskTree(root)); }

}  // namespace penstock::ops
