// ImageFolder: the image files under a folder. A row is a file's bytes and an int64 label.
//
// layout.hpp says which folders are classes. Each is searched to any depth. Hidden files and
// folders, and what is no image, are left out. Links are followed, but into no folder twice.
#pragma once

#include <filesystem>
#include <optional>

#include "ops/sources/file_list.hpp"
#include "ops/sources/layout.hpp"

namespace penstock::ops {

class ImageFolder final : public FileList {
 public:
  /// With `classes`, only those subfolders, with those labels. Throws a DataError if a folder
  /// cannot be listed, or there is no image.
  explicit ImageFolder(const std::filesystem::path& root, const Classes& classes = {},
                       std::optional<Split> split = std::nullopt);

  /// Whether the folder has an image at any depth.
  static bool has_images(const std::filesystem::path& root);

 private:
  ImageFolder(ImageIndex index, const std::filesystem::path& root);
};

}  // namespace penstock::ops
