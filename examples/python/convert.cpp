#include "python/convert.hpp"

#include <cstring>

#include "ops/stub/promise.hpp"
#include "python/nodes.hpp"

namespace penstock::python {
namespace {

bool is_sequence(const py::handle& object) {
  return py::isinstance<py::tuple>(object) || py::isinstance<py::list>(object);
}

template <class Element>
std::vector<Element> from_each(const py::handle& sequence, Element (*convert)(const py::handle&)) {
  constexpr int deepest = 64;  // a list may hold itself
  thread_local int depth = 0;
  const std::unique_ptr<int, void (*)(int*)> level(&++depth, [](int* counter) { --*counter; });
  if (depth > deepest) throw py::value_error("a result can be nested at most 64 deep");
  std::vector<Element> elements;
  for (const py::handle element : sequence) elements.push_back(convert(element));
  return elements;
}

template <class Elements, class Convert>
py::tuple tuple_of(const Elements& elements, Convert convert) {
  py::tuple tuple(elements.size());
  for (std::size_t i = 0; i < elements.size(); ++i) tuple[i] = convert(elements[i]);
  return tuple;
}

template <class Element>
py::tuple tuple_of(const std::vector<Element>& elements) {
  return tuple_of(elements, [](const Element& element) { return to_python(element); });
}

[[noreturn]] void refuse(const py::handle& object, const char* wanted) {
  throw py::type_error(std::string(py::repr(object)) + " is not " + wanted);
}

ops::DataType to_data_type(const py::dtype& dtype) {
  for (int number = 0; number <= static_cast<int>(ops::DataType::float64); ++number) {
    if (const auto type = static_cast<ops::DataType>(number); dtype.equal(to_python(type)))
      return type;
  }
  refuse(dtype, "one of uint8, int8, int16, int32, int64, float32 and float64");
}

template <class Node>
bool names(const py::handle& object) {
  return object.is(py::type::of<Handle<Node>>());
}

}  // namespace

ops::ResultType to_result_type(const py::handle& object) {
  using ops::ResultType;
  if (names<ops::TensorNode>(object)) return ResultType::tensor();
  if (names<ops::SequenceNode>(object)) return ResultType::sequence_of_unknown_length();
  if (names<ops::AnyTypeNode>(object)) return ResultType::any();
  if (names<ops::NoneTypeNode>(object) || object.is_none()) return ResultType::none();
  if (!is_sequence(object))
    refuse(object, "a result type: a node's class, None, or a tuple of those");
  return ResultType::sequence(from_each(object, to_result_type));
}

ops::Description to_description(const py::handle& object) {
  if (object.is_none()) return {};
  if (is_sequence(object)) return ops::Description::sequence(from_each(object, to_description));
  if (!py::hasattr(object, "dtype") || !py::hasattr(object, "shape"))
    refuse(object, "a description: a TensorSpec, None, or a tuple of those");
  std::vector<std::int64_t> sizes;
  for (const py::handle size : object.attr("shape")) {
    sizes.push_back(size.is_none() ? ops::PartialShape::unknown
                                   : PyNumber_AsSsize_t(size.ptr(), PyExc_ValueError));
    if (PyErr_Occurred() != nullptr) throw py::error_already_set();
  }
  return ops::Description::tensor(to_data_type(py::dtype::from_args(object.attr("dtype"))),
                                  ops::PartialShape(sizes));
}

ops::Value to_value(const py::handle& object) {
  if (object.is_none()) return {};
  if (is_sequence(object)) return ops::Value::sequence(from_each(object, to_value));
  if (py::isinstance<NodeHandle>(object)) return object.cast<const NodeHandle&>().value();
  const py::array array =
      py::module_::import("numpy").attr("asarray")(object, py::arg("order") = "C");
  ops::Tensor tensor(to_data_type(array.dtype()),
                     ops::Shape(std::span(array.shape(), static_cast<std::size_t>(array.ndim()))));
  std::memcpy(tensor.mutable_bytes().data(), array.data(), tensor.bytes().size());
  return tensor;
}

py::dtype to_python(ops::DataType type) {
  constexpr std::string_view codes = "Bbhilfd";
  return py::dtype(std::string(1, codes[static_cast<std::size_t>(type)]));
}

py::tuple to_python(const ops::PartialShape& shape) {
  return tuple_of(shape.sizes(), [](std::int64_t size) {
    return size == ops::PartialShape::unknown ? py::object(py::none()) : py::int_(size);
  });
}

py::object to_python(const ops::Description& description) {
  if (description.kind == ops::Kind::none) return py::none();
  if (description.kind == ops::Kind::sequence) return tuple_of(description.elements);
  return py::module_::import("penstock._spec")
      .attr("TensorSpec")(to_python(description.type), to_python(description.shape));
}

py::object to_python(const ops::Value& value) {
  if (value.kind() == ops::Kind::none) return py::none();
  if (value.kind() == ops::Kind::sequence) return tuple_of(value.elements());
  if (value.device() != nullptr) return to_python(ops::settled_stub(value));
  py::array array = array_of(value);
  array.attr("setflags")(false);
  return array;
}

py::array array_of(const ops::Value& value) {
  const ops::Tensor& tensor = value.tensor();
  const py::capsule owner(new ops::Value(value),
                          [](void* kept) { delete static_cast<ops::Value*>(kept); });
  return {to_python(tensor.type()), tensor.shape().sizes(), tensor.bytes().data(), owner};
}

}  // namespace penstock::python
