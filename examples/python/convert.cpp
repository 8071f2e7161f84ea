#include "python/convert.hpp"

#include <pybind11/gil_safe_call_once.h>

#include "ops/interop/dlpack.hpp"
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

std::optional<ops::DataType> data_type_of(const py::dtype& dtype) {
  using ops::Encoding;
  if (dtype.byteorder() == '>') return std::nullopt;
  const auto with = [&](Encoding encoding) {
    return ops::data_type_with(encoding, static_cast<std::size_t>(dtype.itemsize()));
  };
  switch (dtype.kind()) {
    case 'u': return with(Encoding::natural);
    case 'i': return with(Encoding::integer);
    case 'f': return with(Encoding::ieee_float);
    case 'b': return with(Encoding::boolean);
    default:
      return std::string(py::str(dtype)) == "bfloat16" ? with(Encoding::brain_float) : std::nullopt;
  }
}

ops::DataType to_data_type(const py::dtype& dtype) {
  if (const std::optional<ops::DataType> type = data_type_of(dtype)) return *type;
  refuse(dtype, "one of the integer, float and bool types");
}

// Views a tensor through DLPack's C exchange API, the quickest way to read PyTorch's. Returns
// nullopt unless the object has that API, and lies on the host in row-major order.
std::optional<ops::Tensor> view_through_dlpack(const py::handle& object) {
  PYBIND11_CONSTINIT static py::gil_safe_call_once_and_store<py::str> kept;
  const py::str& name =
      kept.call_once_and_store_result([] { return py::str("__dlpack_c_exchange_api__"); })
          .get_stored();
  const py::object capsule = py::getattr(py::type::handle_of(object), name, py::none());
  if (capsule.is_none()) return std::nullopt;
  const auto* const api = py::cast<py::capsule>(capsule).get_pointer<DLPackExchangeAPI>();
  if (api->header.version.major != 1 || api->dltensor_from_py_object_no_sync == nullptr)
    return std::nullopt;
  DLTensor view{};  // NOLINT(bugprone-invalid-enum-default-initialization): filled in below
  if (api->dltensor_from_py_object_no_sync(object.ptr(), &view) != 0) throw py::error_already_set();
  const std::optional<ops::DataType> type = ops::data_type_of(view.dtype);
  if (!type || view.device.device_type != kDLCPU) return std::nullopt;
  std::int64_t stride = 1;
  for (std::int32_t axis = view.ndim; axis-- != 0; stride *= view.shape[axis]) {
    if (view.shape[axis] != 1 && view.strides[axis] != stride) return std::nullopt;
  }
  return ops::Tensor(
      {*type, ops::Shape(std::span(view.shape, static_cast<std::size_t>(view.ndim)))},
      static_cast<const std::byte*>(view.data) + view.byte_offset);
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
  return to_tensor(object);
}

ops::Tensor to_tensor(const py::handle& object, ops::Arena* arena) {
  const auto copy_of = [arena](const ops::Tensor& view) {
    return arena != nullptr ? arena->copy(view) : view.clone();
  };
  if (PyLong_CheckExact(object.ptr())) {
    const std::int64_t number = PyLong_AsLongLong(object.ptr());
    if (number != -1 || PyErr_Occurred() == nullptr) return ops::Tensor::scalar(number);
    PyErr_Clear();
  }
  if (!py::isinstance<py::array>(object)) {
    if (const std::optional<ops::Tensor> view = view_through_dlpack(object)) return copy_of(*view);
  }
  const auto is_dense = [&] {
    return (py::reinterpret_borrow<py::array>(object).flags() & py::array::c_style) != 0;
  };
  py::object dense = py::reinterpret_borrow<py::object>(object);
  if (!py::isinstance<py::array>(object) || !is_dense()) {
    const py::object as_array = py::module_::import("numpy").attr("asarray");
    dense = call_python(
        [&] { return PyObject_CallFunction(as_array.ptr(), "OOs", object.ptr(), Py_None, "C"); });
  }
  const auto array = py::reinterpret_steal<py::array>(dense.release());
  __builtin_prefetch(array.data());  // overlaps with fetching the shape, which lies elsewhere
  const ops::Shape shape(std::span(array.shape(), static_cast<std::size_t>(array.ndim())));
  return copy_of(
      {{to_data_type(array.dtype()), shape}, static_cast<const std::byte*>(array.data())});
}

py::dtype to_python(ops::DataType type) {
  // NumPy has no bfloat16 of its own.
  if (type == ops::DataType::bfloat16) py::module_::import("ml_dtypes");
  return py::dtype(std::string(to_string(type)));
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
  array.attr("setflags")(py::arg("write") = false);
  return array;
}

py::array array_of(const ops::Value& value) {
  const ops::Tensor& tensor = value.tensor();
  const py::capsule owner(new ops::Value(value),
                          [](void* kept) { delete static_cast<ops::Value*>(kept); });
  return {to_python(tensor.type()), tensor.shape().sizes(), tensor.bytes().data(), owner};
}

}  // namespace penstock::python
