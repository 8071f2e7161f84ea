// Structure: how a Python row's tuples, lists and dicts hold its columns.
//
// A column is named by the keys and positions that lead to it, such as "0" or "target.boxes". A
// list of numbers is one column. All calls need the GIL.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "ops/core/arena.hpp"
#include "ops/core/row.hpp"
#include "python/errors.hpp"

namespace penstock::python {

/// The role of a column that is not an ImageFile or a MaskFile.
using RoleOf = std::function<ops::Role(const std::string& name, const py::handle& leaf)>;

class Structure final : public ops::Schema {
 public:
  struct Node {
    enum class Kind { value, image_file, mask_file, tuple, list, dict };

    Kind kind;
    Held type;
    std::vector<Held> keys = {};
    std::vector<Node> children = {};
  };

  Structure(Node top, std::vector<ops::Column> columns) noexcept
      : Schema(std::move(columns)), top_(std::move(top)) {}

  /// For the rows of a source in C++: a tuple of its columns, or a dict.
  static std::shared_ptr<const Structure> of_schema(const ops::Schema& schema, bool is_dict);

  /// Appends the leaves of `object`. False if it has another structure.
  bool find_leaves(const py::handle& object, std::vector<py::object>& leaves) const;

  /// A row or a batch, from what stands for each column.
  py::object build(const std::function<py::object(std::size_t column)>& leaf) const;

 private:
  Node top_;
};

/// The structures seen so far in a data set's rows. Many threads may use one at once.
class Structures {
 public:
  /// Replaces `leaves` with those of `object`, and returns its structure, which lasts as long as
  /// this set.
  const Structure& flatten(const py::handle& object, std::vector<py::object>& leaves,
                           const RoleOf& role_of);

 private:
  struct Link {
    std::shared_ptr<const Structure> structure;
    std::atomic<const Link*> next = nullptr;
  };

  // A list that only grows, so that it is read without the lock.
  std::atomic<const Link*> first_ = nullptr;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Link>> links_;
};

/// A string, an array or a number as a row's next column. For an ImageFile or a MaskFile, its path
/// or bytes. Throws a TypeError that names the column.
ops::Tensor column_of(const py::handle& leaf, const ops::TensorRow& so_far,
                      ops::Arena* arena = nullptr);

/// A column's string as Python has it.
py::object string_of(ops::DataType type, std::string_view bytes);

}  // namespace penstock::python
