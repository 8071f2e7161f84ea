#include "python/user_code.hpp"

#include <limits>
#include <list>
#include <optional>

#include "python/convert.hpp"

namespace penstock::python {
namespace {

// Wraps a Python object as a column: a binary tensor of rank 0 whose bytes are at its address.
ops::Tensor kept_column(const py::handle& leaf) {
  return {{ops::DataType::binary, {}},
          reinterpret_cast<const std::byte*>(leaf.ptr()),
          hold(py::reinterpret_borrow<py::object>(leaf))};
}

py::object leaf_of(ops::Tensor column) {
  const bool is_scalar = column.shape().rank() == 0;
  if (is_string(column.type()) && is_scalar) {
    auto* const kept = reinterpret_cast<PyObject*>(const_cast<std::byte*>(column.bytes().data()));
    return py::reinterpret_borrow<py::object>(kept);
  }
  if (is_string(column.type())) return string_of(column.type(), column.chars());
  // Python's own numbers would come back as these types.
  using enum ops::DataType;
  const bool is_plain =
      column.type() == int64 || column.type() == float64 || column.type() == boolean;
  column.own();
  py::array array = array_of(std::move(column));
  if (!is_scalar) return array;
  return is_plain ? array.attr("item")() : py::object(array[py::tuple()]);
}

py::object referent_of(const Held& weak) {
  py::object strong = py::handle(weak.get())();
  if (strong.is_none()) throw Cancelled();
  return strong;
}

// Holds a threading.Lock, and lets others have the GIL while it waits for it.
class Acquired {
 public:
  explicit Acquired(py::object lock) : lock_(std::move(lock)) {
    call_python([this] { return PyObject_CallMethod(lock_.ptr(), "acquire", nullptr); });
  }
  Acquired(const Acquired&) = delete;
  Acquired& operator=(const Acquired&) = delete;
  ~Acquired() { Py_XDECREF(PyObject_CallMethod(lock_.ptr(), "release", nullptr)); }

 private:
  py::object lock_;
};

class PythonSource final : public ops::Source {
 public:
  PythonSource(py::object reader, std::uint64_t size, bool is_thread_safe, Leaves leaves)
      : reader_(hold(std::move(reader))),
        size_(size),
        is_thread_safe_(is_thread_safe),
        leaves_(leaves) {}

  std::uint64_t size() const override { return size_; }
  bool is_sequential() const override { return !is_thread_safe_; }

  // Many rows per call, since taking the GIL may take milliseconds.
  std::size_t best_run() const override {
    return is_thread_safe_ ? 16 : std::numeric_limits<std::size_t>::max();
  }

  void load(std::uint64_t id, ops::TensorRow& row) const override {
    row.id = id;
    load_ready({&row, 1}, {});
    if (row.error) std::rethrow_exception(row.error);
    if (row.empty()) throw std::invalid_argument(name_of(id) + " has no columns");
  }

  void load_ready(std::span<ops::TensorRow> rows, const std::stop_token& stop) const override {
    keep_thread_state();
    const WithGil gil;
    const py::object reader = referent_of(reader_);
    std::list<Acquired> turn;
    for (const py::handle lock : is_thread_safe_ ? py::tuple() : py::tuple(reader.attr("locks")))
      turn.emplace_back(py::reinterpret_borrow<py::object>(lock));
    const py::object data = reader.attr("data");
    const py::object all = stop.stop_requested() ? py::none() : get_items(reader, rows);
    ops::Arena arena(blocks_);
    std::vector<py::object> leaves;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (stop.stop_requested()) throw Cancelled();
      ops::TensorRow& row = rows[i];
      try {
        const py::int_ index(all.is_none() ? row.id : i);
        const py::handle items = all.is_none() ? data : all;
        const py::object item =
            call_python([&] { return PyObject_GetItem(items.ptr(), index.ptr()); });
        row.schema = &structures_.flatten(item, leaves, [](auto&&...) { return ops::Role::value; });
        for (const py::object& leaf : leaves)
          row.push_back(is_kept(row) ? kept_column(leaf) : column_of(leaf, row, &arena));
        continue;
      } catch (const py::error_already_set& error) {
        row.error = row_exception(error, name_of(row.id));
      } catch (const std::exception&) {
        row.error = std::current_exception();
      }
      row.clear();
    }
  }

 private:
  // None if the rows are to be asked for one by one.
  py::object get_items(const py::object& reader, std::span<const ops::TensorRow> rows) const {
    if (!reader.attr("has_getitems").cast<bool>()) return py::none();
    py::list indices;
    for (const ops::TensorRow& row : rows) indices.append(row.id);
    try {
      return call_python(
          [&] { return PyObject_CallMethod(reader.ptr(), "getitems", "(O)", indices.ptr()); });
    } catch (const py::error_already_set& error) {
      throw py::type_error(py::str(error.value()));
    }
  }

  // Whether the row's next column stays a Python object.
  bool is_kept(const ops::TensorRow& so_far) const {
    const std::size_t column = so_far.size();
    if (leaves_ == Leaves::converted || so_far.schema->columns()[column].role != ops::Role::value)
      return false;
    if (so_far.schema->lists_only_masks()) return false;
    return leaves_ == Leaves::kept || so_far.role_of(column) != ops::Role::image;
  }

  const Held reader_;
  const std::uint64_t size_;
  const bool is_thread_safe_;
  const Leaves leaves_;
  mutable Structures structures_;
  const std::shared_ptr<ops::Arena::Pool> blocks_ = std::make_shared<ops::Arena::Pool>();
};

// A column keeps the role that it had under its name. A new one is an image if it looks like one.
ops::Role role_after_transform(const ops::Schema& before, const std::string& name,
                               const py::handle& leaf) {
  const std::optional<std::size_t> old = before.find(name);
  const ops::Role role = old ? before.columns()[*old].role : ops::Role::value;
  if (role != ops::Role::value || !before.lists_images() || !py::isinstance<py::array>(leaf))
    return role;
  const auto array = py::reinterpret_borrow<py::array>(leaf);
  const bool is_like_one = array.ndim() == 3 && array.dtype().equal(py::dtype::of<std::uint8_t>());
  return is_like_one ? ops::Role::image : ops::Role::value;
}

}  // namespace

const Structure& structure_of(const ops::Schema& schema,
                              const std::shared_ptr<const Structure>& plain) noexcept {
  const auto* const own = dynamic_cast<const Structure*>(&schema);
  return own != nullptr ? *own : *plain;
}

std::shared_ptr<ops::Source> python_source(py::object reader, std::uint64_t size,
                                           bool is_thread_safe, Leaves leaves) {
  return std::make_shared<PythonSource>(std::move(reader), size, is_thread_safe, leaves);
}

ops::MapOp::Function python_transform(py::object function, std::shared_ptr<const Structure> plain) {
  return [weak = hold(std::move(function)), plain = std::move(plain),
          results = std::make_unique<Structures>()](ops::TensorRow& row, ops::Random& random) {
    keep_thread_state();
    const WithGil gil;
    const Structure& before = structure_of(*row.schema, plain);
    try {
      const py::object strong = referent_of(weak);
      const py::tuple arguments = py::make_tuple(
          before.build([&](std::size_t column) { return leaf_of(std::move(row[column])); }),
          random.bits());
      const py::object result =
          call_python([&] { return PyObject_CallObject(strong.ptr(), arguments.ptr()); });
      if (result.is_none()) throw py::type_error("transform must return the row, not None");
      row.clear();
      std::vector<py::object> leaves;
      row.schema =
          &results->flatten(result, leaves, [&](const std::string& name, const py::handle& leaf) {
            return role_after_transform(before, name, leaf);
          });
      for (const py::object& leaf : leaves) row.push_back(column_of(leaf, row));
    } catch (const py::error_already_set& error) {
      std::rethrow_exception(row_exception(error, ops::formatted("row {}", row.id)));
    }
  };
}

}  // namespace penstock::python
