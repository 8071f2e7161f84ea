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

/// Decodes bytes from the file system, which need not be UTF-8.
py::str text_of(std::string_view bytes);

/// A Python exception as one that a stub can keep, and raise any number of times.
std::exception_ptr keep_exception(const py::handle& exception);

/// Wraps what the user's code raised for this row, to be raised in the loop with its traceback. A
/// run may skip the row, unless the exception is a MemoryError or, like SystemExit, no Exception.
std::exception_ptr row_exception(const py::error_already_set& error, const std::string& row);

/// Calls into Python, which may run the user's code while the interpreter exits. `call` returns a
/// new reference, or null with an error set.
template <class Call>
py::object call_python(Call call) {
  PyObject* result = nullptr;
  guard_against_exit([&] { result = call(); });
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

void translate_exceptions();

}  // namespace penstock::python
