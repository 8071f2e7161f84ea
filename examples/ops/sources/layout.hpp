// An image data set's files and their labels, by the same rules for a folder and an archive.
//
// Wrappers    A folder that merely holds the class folders is passed over.
// Splits      Of folders such as train/ and val/, one is taken. Its labels are train's.
// Classes     Each folder left is a class, labelled in the order of their names, with or without
//             images. One that holds only Penstock's caches is not. If none has an image, the
//             folder around them is the one class.
// Labels      Label files, if there are any, give the labels instead.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/sources/classes.hpp"
#include "ops/sources/label_files.hpp"
#include "ops/sources/split.hpp"

namespace penstock::ops {

/// Folders are named from the root, and end in a slash. The root is "".
class FolderTree {
 public:
  struct Contents {
    /// Adds a folder's name, unless it is hidden or a cache.
    void add_folder(std::string_view name);

    bool has_images() const noexcept { return !an_image.empty(); }

    std::vector<std::string> folders;
    std::string an_image;
    bool has_caches = false;
  };

  /// How much of a folder is wanted.
  enum class Extent { whole, to_first_image };

  virtual ~FolderTree() = default;

  /// What is directly in the folder.
  virtual Contents contents(const std::string& folder, Extent extent) const = 0;

  /// Adds the paths of the images at any depth in the folder, which is `top` or a class in it.
  virtual void list(const std::string& top, const std::string& folder, FileNames& images,
                    LabelFiles& label_files) const = 0;

  /// For messages.
  virtual std::filesystem::path path() const = 0;
};

/// Whether the folder has an image at any depth.
bool holds_images(const FolderTree& tree, const std::string& folder = "");

struct ImageIndex {
  /// With `chosen`, only those classes. Throws a DataError if the split is not there, or no image.
  static ImageIndex of(const FolderTree& tree, const Classes& chosen, std::optional<Split> split,
                       const std::string& root = "");

  std::string top;  ///< the folder that holds the classes
  bool is_split = false;
  FileNames paths;
  std::vector<std::int64_t> labels;
  Findings findings;
};

}  // namespace penstock::ops
