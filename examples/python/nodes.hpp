// Stubs as Python objects.
#pragma once

#include "ops/stub/node.hpp"
#include "python/errors.hpp"

namespace penstock::python {

/// What a Python StubNode holds.
class NodeHandle {
 public:
  explicit NodeHandle(ops::Stub stub, Origin origin = {}) noexcept
      : stub_(std::move(stub)), origin_(origin) {}
  NodeHandle(NodeHandle&&) noexcept = default;
  NodeHandle& operator=(NodeHandle&&) = delete;
  ~NodeHandle();

  /// In a forked child, throws unless the stub is settled.
  const ops::Stub& stub() const;

  /// Each waits for its stage.
  const ops::Description& description(Timeout timeout = std::nullopt) const;
  const ops::Value& value(Timeout timeout = std::nullopt) const;

  const Origin& origin() const noexcept { return origin_; }

 private:
  ops::Stub stub_;
  Origin origin_;
};

template <class Node>
struct Handle : NodeHandle {
  using NodeHandle::NodeHandle;
  const Node& node() const { return static_cast<const Node&>(*stub()); }
};

/// Wraps a stub in the Python class of its node.
py::object to_python(ops::Stub stub, Origin origin = {});

void bind_nodes(py::module_& module);
void bind_tensor_node(py::module_& module);
void bind_producers(py::module_& module);
void bind_options(py::module_& module);
void bind_data(py::module_& module);
void bind_loader(py::module_& module);

}  // namespace penstock::python
