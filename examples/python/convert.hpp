// Result types, descriptions and values, from Python and back.
//
// At each level None is none, and a tuple or list is a sequence. Anything else is a TypeError.
#pragma once

#include <pybind11/numpy.h>

#include "ops/core/arena.hpp"
#include "ops/stub/result.hpp"
#include "python/errors.hpp"

namespace penstock::python {

/// A node's Python class, such as TensorNode, stands for its kind.
ops::ResultType to_result_type(const py::handle& object);

/// A tensor's description is anything with a dtype and a shape, in which None is an unknown size.
ops::Description to_description(const py::handle& object);

/// A tensor is a copy of anything that NumPy takes as an array. A stub is waited for.
ops::Value to_value(const py::handle& object);

/// A copy of anything that NumPy takes as an array, or of a framework's tensor on the host.
ops::Tensor to_tensor(const py::handle& object, ops::Arena* arena = nullptr);

py::dtype to_python(ops::DataType type);
py::tuple to_python(const ops::PartialShape& shape);
py::object to_python(const ops::Description& description);

/// A tensor is a read-only array or, on a GPU, a TensorNode.
py::object to_python(const ops::Value& value);

/// A view of a tensor on the host, which keeps it alive.
py::array array_of(const ops::Value& value);

}  // namespace penstock::python
