// Schema: the names of a row's columns, and what each is for. It never changes once it is made.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace penstock::ops {

/// Which columns an ImageTransform and BatchOptions::normalize change.
enum class Role {
  value,  ///< left as it is
  image,  ///< decoded, cropped, resized and normalized
  mask,   ///< cropped and resized as its row's image is, with its values unchanged
};

struct Column {
  bool operator==(const Column&) const = default;

  std::string name;
  Role role = Role::value;
};

/// A Schema must be owned by a std::shared_ptr, so that batches can keep it alive.
class Schema : public std::enable_shared_from_this<Schema> {
 public:
  explicit Schema(std::vector<Column> columns) noexcept : columns_(std::move(columns)) {}
  virtual ~Schema() = default;

  /// The columns "image" and "label".
  static const Schema& labelled_images() noexcept;

  /// For rows whose source gives none.
  static const Schema& unnamed() noexcept;

  const std::vector<Column>& columns() const noexcept { return columns_; }
  std::optional<std::size_t> find(std::string_view name) const noexcept;

  /// A column beyond those listed is called by its number.
  std::string name_of(std::size_t column) const;

  /// If no column is listed as an image, the first is taken for one.
  Role role_of(std::size_t column) const noexcept;
  bool lists_images() const noexcept;  ///< masks count as images
  bool lists_only_masks() const noexcept;

 private:
  std::vector<Column> columns_;
};

}  // namespace penstock::ops
