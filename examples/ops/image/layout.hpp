// Where an image data set's classes are, by the same rules for a folder and an archive.
//
// Wrappers    A folder that merely holds the class folders is passed over.
// Splits      Of folders such as train/ and val/, one is taken. Its labels are train's.
// Classes     Each folder left is a class, labelled in the order of their names, with or without
//             images. One that holds only Penstock's caches is not. If none has an image, the
//             folder around them is the one class.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/image/classes.hpp"
#include "ops/split.hpp"

namespace penstock::ops {

/// Folders are named from the root, and end in a slash. The root is "".
class FolderTree {
 public:
  struct Contents {
    /// Adds a folder's name, unless it is hidden or a cache.
    void add_folder(std::string_view name);

    std::vector<std::string> folders;
    bool has_images = false;
    bool has_caches = false;
  };

  /// How much of a folder is wanted.
  enum class Extent { whole, to_first_image };

  virtual ~FolderTree() = default;

  /// What is directly in the folder.
  virtual Contents contents(const std::string& folder, Extent extent) const = 0;

  /// For messages.
  virtual std::filesystem::path path() const = 0;
};

struct Layout {
  /// With `chosen`, only those classes. Throws a DataError if the split is not there.
  static Layout of(const FolderTree& tree, const Classes& chosen, std::optional<Split> split,
                   const std::string& root = "");

  std::string top;                   ///< the folder that holds the classes
  std::vector<std::string> folders;  ///< those classes that are in it, sorted; none if it is flat
  Classes classes;
  bool is_split = false;
  std::vector<std::string> notices;
};

}  // namespace penstock::ops
