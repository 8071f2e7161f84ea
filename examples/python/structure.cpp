#include "python/structure.hpp"

#include <pybind11/gil_safe_call_once.h>

#include <string>

#include "ops/core/text.hpp"
#include "python/convert.hpp"

namespace penstock::python {
namespace {

using Node = Structure::Node;
using NodeKind = Node::Kind;

constexpr int deepest_row = 32;  // a list may hold itself

struct RowTypes {
  py::module_ files = py::module_::import("penstock._files");
  py::object image_file = files.attr("ImageFile");
  py::object mask_file = files.attr("MaskFile");
  py::object mapping = py::module_::import("collections.abc").attr("Mapping");
  py::object number = py::module_::import("numbers").attr("Number");
};

const RowTypes& row_types() {
  PYBIND11_CONSTINIT static py::gil_safe_call_once_and_store<RowTypes> kept;
  return kept.call_once_and_store_result([] { return RowTypes(); }).get_stored();
}

bool is_list_of_numbers(py::object object) {
  for (int depth = 0; PyList_Check(object.ptr()) && depth < deepest_row; ++depth) {
    if (py::len(object) == 0) return true;
    object = py::reinterpret_borrow<py::list>(object)[0];
  }
  return PyLong_Check(object.ptr()) || py::isinstance(object, row_types().number);
}

NodeKind kind_of(const py::handle& object) {
  if (PyTuple_Check(object.ptr())) return NodeKind::tuple;
  if (PyList_Check(object.ptr()))
    return is_list_of_numbers(py::reinterpret_borrow<py::object>(object)) ? NodeKind::value
                                                                          : NodeKind::list;
  if (py::isinstance(object, row_types().image_file)) return NodeKind::image_file;
  if (py::isinstance(object, row_types().mask_file)) return NodeKind::mask_file;
  return py::isinstance(object, row_types().mapping) ? NodeKind::dict : NodeKind::value;
}

Node node_of(const py::handle& object, const std::string& name, int depth, const RoleOf& role_of,
             std::vector<ops::Column>& columns) {
  if (depth > deepest_row) throw py::value_error("a row can be nested at most 32 deep");
  Node node{kind_of(object), hold(py::type::of(object))};
  const auto add_child = [&](const py::handle& key, const py::handle& child) {
    const std::string own = py::str(key);
    node.children.push_back(
        node_of(child, name.empty() ? own : name + '.' + own, depth + 1, role_of, columns));
  };
  const std::string column = name.empty() ? "0" : name;
  switch (node.kind) {
    case NodeKind::value: columns.push_back({column, role_of(column, object)}); break;
    case NodeKind::image_file: columns.push_back({column, ops::Role::image}); break;
    case NodeKind::mask_file: columns.push_back({column, ops::Role::mask}); break;
    case NodeKind::tuple:
    case NodeKind::list:
      for (const py::handle child : object) add_child(py::int_(node.children.size()), child);
      break;
    case NodeKind::dict:
      for (const py::handle key : object) {
        node.keys.push_back(hold(py::reinterpret_borrow<py::object>(key)));
        add_child(key, object[key]);
      }
  }
  return node;
}

bool leaves_of(const Node& node, py::object object, std::vector<py::object>& leaves) {
  const bool has_its_type = py::type::handle_of(object).is(py::handle(node.type.get()));
  if ((!has_its_type || PyList_Check(object.ptr())) && kind_of(object) != node.kind) return false;
  if (node.kind < NodeKind::tuple) {
    leaves.push_back(std::move(object));
    return true;
  }
  if (py::len(object) != node.children.size()) return false;
  for (std::size_t i = 0; i < node.children.size(); ++i) {
    py::object child;
    if (node.kind == NodeKind::dict) {
      const py::handle key = node.keys[i].get();
      const int has_key = PySequence_Contains(object.ptr(), key.ptr());
      if (has_key < 0) throw py::error_already_set();
      if (has_key == 0) return false;
      child = object[key];
    } else if (node.kind == NodeKind::tuple) {
      child = py::reinterpret_borrow<py::tuple>(object)[i];
    } else {
      child = py::reinterpret_borrow<py::list>(object)[i];
    }
    if (!leaves_of(node.children[i], std::move(child), leaves)) return false;
  }
  return true;
}

py::object object_of(const Node& node, const std::function<py::object(std::size_t)>& leaf,
                     std::size_t& column) {
  if (node.kind < NodeKind::tuple) return leaf(column++);
  py::tuple children(node.children.size());
  for (std::size_t i = 0; i < node.children.size(); ++i)
    children[i] = object_of(node.children[i], leaf, column);
  const py::handle type = node.type.get();
  if (type.is(py::type::handle_of(children))) return children;
  if (node.kind == NodeKind::list) return py::list(children);
  if (node.kind == NodeKind::tuple)
    return py::hasattr(type, "_make") ? type.attr("_make")(children) : py::object(children);
  py::dict items;
  for (std::size_t i = 0; i < node.keys.size(); ++i) items[node.keys[i].get()] = children[i];
  if (type.is(py::type::handle_of(items))) return items;
  return row_types().files.attr("mapping_like")(type, items);
}

}  // namespace

std::shared_ptr<const Structure> Structure::of_schema(const ops::Schema& schema, bool is_dict) {
  Node top = is_dict ? Node{NodeKind::dict, hold(py::type::of(py::dict()))}
                     : Node{NodeKind::tuple, hold(py::type::of(py::tuple()))};
  std::vector<ops::Column> columns = schema.columns();
  for (ops::Column& column : columns) {
    if (!is_dict) column.name = std::to_string(top.children.size());
    top.keys.push_back(hold(py::str(column.name)));
    top.children.push_back({NodeKind::value, nullptr});
  }
  return std::make_shared<Structure>(std::move(top), std::move(columns));
}

bool Structure::find_leaves(const py::handle& object, std::vector<py::object>& leaves) const {
  return leaves_of(top_, py::reinterpret_borrow<py::object>(object), leaves);
}

py::object Structure::build(const std::function<py::object(std::size_t)>& leaf) const {
  std::size_t column = 0;
  return object_of(top_, leaf, column);
}

const Structure& Structures::flatten(const py::handle& object, std::vector<py::object>& leaves,
                                     const RoleOf& role_of) {
  for (const std::atomic<const Link*>* place = &first_;;) {
    leaves.clear();
    if (const Link* const link = *place) {
      if (link->structure->find_leaves(object, leaves)) return *link->structure;
      place = &link->next;
      continue;
    }
    std::vector<ops::Column> columns;
    Node top = node_of(object, "", 0, role_of, columns);
    auto added =
        std::make_unique<Link>(std::make_shared<Structure>(std::move(top), std::move(columns)));
    if (!added->structure->find_leaves(object, leaves))
      throw py::value_error("a row changed while it was read");
    // Another thread may have added this structure meanwhile, with its keys in another order.
    const std::lock_guard lock(mutex_);
    if (*place != nullptr) continue;
    (links_.empty() ? first_ : links_.back()->next) = added.get();
    links_.push_back(std::move(added));
  }
}

ops::Tensor column_of(const py::handle& leaf, const ops::TensorRow& so_far, ops::Arena* arena) {
  const auto bytes_in = [](const py::handle& bytes) {
    return std::string_view(py::reinterpret_borrow<py::bytes>(bytes));
  };
  const ops::Column& column = so_far.schema->columns()[so_far.size()];
  if (column.role != ops::Role::value && kind_of(leaf) != NodeKind::value) {
    const py::object path = leaf.attr("path");
    if (path.is_none())
      return ops::Tensor::of_string(bytes_in(leaf.attr("content")), ops::DataType::uint8);
    return ops::Tensor::of_string(
        bytes_in(call_python([&] { return PyUnicode_EncodeFSDefault(path.ptr()); })));
  }
  if (PyBytes_Check(leaf.ptr()))
    return ops::Tensor::of_string(bytes_in(leaf), ops::DataType::binary);
  if (PyUnicode_Check(leaf.ptr())) {
    return ops::Tensor::of_string(bytes_in(call_python(
        [&] { return PyUnicode_AsEncodedString(leaf.ptr(), "utf-8", "surrogateescape"); })));
  }
  try {
    return to_tensor(leaf, arena);
  } catch (const py::type_error&) {
    throw py::type_error(ops::formatted(
        "the column {} of row {} is {}, and not an array of numbers, a number or a string",
        column.name, so_far.id, std::string(py::str(py::type::handle_of(leaf)))));
  }
}

py::object string_of(ops::DataType type, std::string_view bytes) {
  if (type == ops::DataType::binary) return py::bytes(bytes);
  return call_python([&] {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is given the size
    return PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape");
  });
}

}  // namespace penstock::python
