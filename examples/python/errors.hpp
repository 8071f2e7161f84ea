// Exceptions on their way between C++ and Python.
#pragma once

#include <pybind11/pybind11.h>

#include <exception>
#include <memory>
#include <string_view>

#include "python/process.hpp"

namespace penstock::python {

namespace py = pybind11;

/// A reference that any thread may copy and drop, with or without the GIL.
using Held = std::shared_ptr<PyObject>;
Held hold(py::object object);

/// Bytes from the file system, which need not be UTF-8.
py::str text_of(std::string_view bytes);

/// A Python exception as one that a stub can keep, and raise any number of times.
std::exception_ptr keep_exception(const py::handle& exception);

void translate_exceptions();

}  // namespace penstock::python
