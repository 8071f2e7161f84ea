#include "python/nodes.hpp"

#include <pybind11/stl.h>

#include "ops/core/text.hpp"
#include "python/convert.hpp"

namespace penstock::python {
namespace {

using Sequence = Handle<ops::SequenceNode>;
using AnyType = Handle<ops::AnyTypeNode>;
using NoneType = Handle<ops::NoneTypeNode>;

py::ssize_t length_of(const Sequence& self) {
  (void)await([&](const Wait& wait) { return self.node().wait_elements(wait); });
  return static_cast<py::ssize_t>(self.node().size());
}

py::object element_of(const Sequence& self, py::ssize_t index) {
  const py::ssize_t length = length_of(self);
  if (index < -length || index >= length)
    throw py::index_error(ops::formatted("the sequence has {} elements", length));
  return to_python(self.node().at(static_cast<std::size_t>(index < 0 ? index + length : index)),
                   self.origin());
}

template <class Node>
bool is(const ops::Stub& stub) noexcept {
  return dynamic_cast<const Node*>(stub.get()) != nullptr;
}

}  // namespace

NodeHandle::~NodeHandle() {
  if (stub_ && !origin_.is_here()) std::ignore = new (std::nothrow) ops::Stub(std::move(stub_));
}

const ops::Stub& NodeHandle::stub() const {
  if (!stub_->is_settled()) origin_.require_here("a stub that is still pending");
  return stub_;
}

const ops::Description& NodeHandle::description(Timeout timeout) const {
  (void)await([&node = *stub()](const Wait& wait) { return node.wait_description(wait); }, timeout);
  return stub_->description();
}

const ops::Value& NodeHandle::value(Timeout timeout) const {
  (void)await([&node = *stub()](const Wait& wait) { return node.wait_value(wait); }, timeout);
  if (stub_->value().device() != nullptr) origin_.require_here("a tensor on a GPU");
  return stub_->value();
}

py::object to_python(ops::Stub stub, Origin origin) {
  if (is<ops::TensorNode>(stub)) return py::cast(Handle<ops::TensorNode>(std::move(stub), origin));
  if (is<ops::SequenceNode>(stub)) return py::cast(Sequence(std::move(stub), origin));
  if (is<ops::AnyTypeNode>(stub)) return py::cast(AnyType(std::move(stub), origin));
  return py::cast(NoneType(std::move(stub), origin));
}

void bind_nodes(py::module_& module) {
  const py::arg_v timeout = py::arg("timeout") = py::none();
  py::class_<NodeHandle>(module, "StubNode",
                         "A result that arrives in two stages: its description, then its value.")
      .def(
          "is_described", [](const NodeHandle& self) { return self.stub()->is_described(); },
          "Whether description() would return or raise at once.")
      .def(
          "is_settled", [](const NodeHandle& self) { return self.stub()->is_settled(); },
          "Whether value() would return or raise at once.")
      .def(
          "description",
          [](const NodeHandle& self, Timeout limit) { return to_python(self.description(limit)); },
          timeout, "Waits for a TensorSpec, None, or a tuple of descriptions.")
      .def(
          "value",
          [](const NodeHandle& self, Timeout limit) { return to_python(self.value(limit)); },
          timeout, "Waits for a read-only NumPy array, None, or a tuple of values.");

  py::class_<Sequence, NodeHandle>(
      module, "SequenceNode",
      "Stubs by index. If its length was not given, that waits for the description.")
      .def("__len__", length_of)
      .def("__getitem__", element_of)
      .def("__iter__", [](const Sequence& self) {
        py::list elements;
        for (py::ssize_t i = 0, length = length_of(self); i < length; ++i)
          elements.append(element_of(self, i));
        return py::iter(elements);
      });

  py::class_<AnyType, NodeHandle>(module, "AnyTypeNode",
                                  "A result whose kind its description decides.")
      .def(
          "real",
          [](const AnyType& self, Timeout limit) {
            self.description(limit);
            return to_python(self.node().real(), self.origin());
          },
          timeout, "Waits for the node of that kind.");

  const py::class_<NoneType, NodeHandle> none(module, "NoneTypeNode",
                                              "A result that is only its completion.");
}

}  // namespace penstock::python
