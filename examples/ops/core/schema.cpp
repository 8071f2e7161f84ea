#include "ops/core/schema.hpp"

#include <algorithm>

namespace penstock::ops {
namespace {

// Never destroyed, since workers may outlast main().
struct LastingSchema {
  explicit LastingSchema(std::vector<Column> columns)
      : owner(new std::shared_ptr(std::make_shared<Schema>(std::move(columns)))) {}

  const std::shared_ptr<Schema>* owner;
};

// Constructed before the program's own statics. A function-local static could be half constructed
// when another thread forks.
[[gnu::init_priority(101)]] const LastingSchema no_names({});
[[gnu::init_priority(101)]] const LastingSchema image_and_label({{"image", Role::image},
                                                                 {"label"}});

}  // namespace

const Schema& Schema::labelled_images() noexcept { return **image_and_label.owner; }
const Schema& Schema::unnamed() noexcept { return **no_names.owner; }

std::optional<std::size_t> Schema::find(std::string_view name) const noexcept {
  const auto found = std::ranges::find(columns_, name, &Column::name);
  if (found == columns_.end()) return std::nullopt;
  return static_cast<std::size_t>(found - columns_.begin());
}

std::string Schema::name_of(std::size_t column) const {
  return column < columns_.size() ? columns_[column].name : std::to_string(column);
}

Role Schema::role_of(std::size_t column) const noexcept {
  const Role listed = column < columns_.size() ? columns_[column].role : Role::value;
  return column == 0 && listed == Role::value && !lists_images() ? Role::image : listed;
}

bool Schema::lists_only_masks() const noexcept {
  return lists_images() && !std::ranges::contains(columns_, Role::image, &Column::role);
}

bool Schema::lists_images() const noexcept {
  return std::ranges::any_of(columns_, [](const Column& one) { return one.role != Role::value; });
}

}  // namespace penstock::ops
