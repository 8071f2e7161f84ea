#include "python/errors.hpp"

#include <string>
#include <system_error>

#include "ops/core/data_error.hpp"
#include "ops/interop/dlpack.hpp"
#include "ops/stub/promise.hpp"

namespace penstock::python {
namespace {

struct StoredException : std::exception {
  explicit StoredException(Held kept) : failure(std::move(kept)) {}
  const char* what() const noexcept override { return "a Python exception"; }

  Held failure;  // a penstock._errors.Failure
};

// The user's own exception. It is a DataError if a run may skip its row.
template <class Base>
struct Raised : Base {
  explicit Raised(Held raised, const auto&... arguments)
      : Base(arguments...), exception(std::move(raised)) {}

  Held exception;
};

void raise_again(const Held& exception) {
  const py::handle error = exception.get();
  py::set_error(py::type::handle_of(error), error);
}

py::object named(const char* name) { return py::module_::import("penstock._errors").attr(name); }

void translate(std::exception_ptr thrown) {
  const auto raise = [](const py::handle& type, const std::exception& error) {
    py::set_error(type, text_of(error.what()));
  };
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const py::error_already_set&) {
    throw;
  } catch (const py::builtin_exception&) {
    throw;
  } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): the error is set
  } catch (const StoredException& kept) {
    const py::object error = py::handle(kept.failure.get()).attr("exception")();
    py::set_error(py::type::handle_of(error), error);
  } catch (const Raised<std::exception>& raised) {
    raise_again(raised.exception);
  } catch (const Raised<ops::DataError>& raised) {
    raise_again(raised.exception);
  } catch (const Cancelled& error) {
    if (is_left_behind()) {
      PyErr_SetNone(PyExc_SystemExit);
    } else {
      raise(named("Cancelled"), error);
    }
  } catch (const ops::Abandoned& error) {
    raise(named("Abandoned"), error);
  } catch (const ops::DataError& error) {
    raise(named("DataError"), error);
  } catch (const ops::CannotLend& error) {
    raise(PyExc_BufferError, error);
  } catch (const TimedOut& error) {
    raise(PyExc_TimeoutError, error);
  } catch (const std::system_error& error) {
    py::set_error(PyExc_OSError, py::make_tuple(error.code().value(), text_of(error.what())));
  } catch (const std::invalid_argument& error) {
    raise(PyExc_ValueError, error);
  } catch (const std::runtime_error& error) {
    raise(PyExc_RuntimeError, error);
  }
}

}  // namespace

Held hold(py::object object) {
  return {object.release().ptr(), [](PyObject* held) {
            if (Py_IsInitialized() == 0) return;
            const WithGil gil;
            guard_against_exit([held] { Py_DECREF(held); });
          }};
}

py::str text_of(std::string_view bytes) {
  PyObject* const text = PyUnicode_DecodeFSDefaultAndSize(
      bytes.data(), std::ssize(bytes));  // NOLINT(bugprone-suspicious-stringview-data-usage)
  if (text == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(text);
}

std::exception_ptr keep_exception(const py::handle& exception) {
  return std::make_exception_ptr(StoredException(hold(named("Failure")(exception))));
}

std::exception_ptr row_exception(const py::error_already_set& error, const std::string& row) {
  if (error.trace()) PyException_SetTraceback(error.value().ptr(), error.trace().ptr());
  const auto [noted, cause] =
      named("for_row")(error.value(), text_of(row)).cast<std::pair<py::object, std::string>>();
  if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError))
    return std::make_exception_ptr(Raised<std::exception>(hold(noted)));
  return std::make_exception_ptr(Raised<ops::DataError>(hold(noted), row, cause));
}

void translate_exceptions() { py::register_local_exception_translator(translate); }

}  // namespace penstock::python
