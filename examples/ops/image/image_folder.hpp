// ImageFolder: the image files under a folder. A row is a file's bytes and an int64 label.
//
// layout.hpp says which folders are classes. Each is searched to any depth. Hidden files and
// folders, and what is no image, are left out. Links are followed, but into no folder twice. Label
// files, if there are any, give the labels instead.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ops/image/classes.hpp"
#include "ops/source.hpp"
#include "ops/split.hpp"

namespace penstock::ops {

class ImageFolder final : public Source {
 public:
  /// With `classes`, only those subfolders, with those labels. Throws a DataError if a folder
  /// cannot be listed, or there is no image.
  explicit ImageFolder(const std::filesystem::path& root, const Classes& classes = {},
                       std::optional<Split> split = std::nullopt);

  std::uint64_t size() const override { return labels_.size(); }
  void load(std::uint64_t id, TensorRow& row) const override;
  std::string name_of(std::uint64_t id) const override {
    return root_ + std::string(relative_name(id));
  }

  std::string_view relative_name(std::uint64_t id) const;
  const Classes& classes() const noexcept { return classes_; }
  std::span<const std::int64_t> labels() const noexcept { return labels_; }

  /// What the user may not expect: classes without images, and images in no class.
  const std::vector<std::string>& notices() const noexcept { return notices_; }

 private:
  void add(const std::string& name, std::int64_t label);

  std::string root_;  // ends in a slash
  Classes classes_;
  std::string names_;  // one after another
  std::vector<std::size_t> name_starts_{0};
  std::vector<std::int64_t> labels_;
  std::vector<std::string> notices_;
};

}  // namespace penstock::ops
