// What settles stubs, in Python: StubPromise and Executor.
#include <pybind11/stl.h>

#include "ops/stub/executor.hpp"
#include "python/convert.hpp"
#include "python/nodes.hpp"

namespace penstock::python {
namespace {

struct Promise {
  explicit Promise(const py::handle& type)
      : promise(share_until_fork<ops::StubPromise>(to_result_type(type))) {}

  ops::StubPromise* operator->() const {
    origin.require_here("a StubPromise");
    return promise.get();
  }

  std::shared_ptr<ops::StubPromise> promise;
  Origin origin;
};

void set_exception(const Promise& self, const py::handle& error) {
  if (PyExceptionInstance_Check(error.ptr()) == 0)
    throw py::type_error("set_exception() takes an exception object");
  self->set_exception(keep_exception(error));
}

// A Python function as one stage of a call.
template <class Stage>
ops::Callback<Stage(std::span<const Stage>)> stage_of(py::object function,
                                                      Stage (*from_python)(const py::handle&)) {
  if (PyCallable_Check(function.ptr()) == 0)
    throw py::type_error(std::string(py::repr(function)) + " is not callable");
  return [function = hold(std::move(function)), from_python](std::span<const Stage> inputs) {
    const WithGil gil;
    try {
      py::tuple arguments(inputs.size());
      for (std::size_t i = 0; i < inputs.size(); ++i) arguments[i] = to_python(inputs[i]);
      return from_python(
          call_python([&] { return PyObject_CallObject(function.get(), arguments.ptr()); }));
    } catch (const py::error_already_set& error) {
      if (error.trace()) PyException_SetTraceback(error.value().ptr(), error.trace().ptr());
      std::rethrow_exception(keep_exception(error.value()));
    }
  };
}

// An Executor whose destructor finishes its calls, unless the interpreter exits first.
struct Stages : ops::Executor {
  ~Stages() { finish(); }  // NOLINT(bugprone-exception-escape): never on its own threads

  // A call may submit others.
  void finish() {
    while (!is_idle()) (void)wait_idle();
  }

  std::stop_callback<std::function<void()>> at_exit{exit_token(), [this] {
                                                      cancel();
                                                      finish();
                                                    }};
};

struct Executor {
  Executor() : stages(std::make_unique<Stages>(), "an Executor") {}
  ~Executor() {  // NOLINT(bugprone-exception-escape): -> throws only in a forked child
    if (stages.is_here() && !stages->is_idle()) stages.end(std::chrono::milliseconds(0));
  }

  py::object submit(py::object compute, const py::args& inputs, const py::handle& result,
                    py::object infer) const {
    ops::Call call{.result = to_result_type(result),
                   .compute = stage_of(std::move(compute), to_value)};
    if (!infer.is_none()) call.infer = stage_of(std::move(infer), to_description);
    for (const py::handle input : inputs) {
      call.inputs.push_back(py::isinstance<NodeHandle>(input)
                                ? input.cast<const NodeHandle&>().stub()
                                : ops::settled_stub(to_value(input)));
    }
    Result<ops::Stub> stub = Status::empty;
    (void)await([&](const Wait& wait) {
      stub = stages->submit(call, wait);
      return stub.status();
    });
    return to_python(*std::move(stub));
  }

  void wait_idle(Timeout timeout) const {
    const std::shared_ptr<WaitPost> so_far = stages->mark();
    (void)await([&](const Wait& wait) { return so_far->wait(wait); }, timeout);
  }

  Threaded<Stages> stages;
};

}  // namespace

void bind_producers(py::module_& module) {
  const py::arg_v result = py::arg("result") = py::type::of<Handle<ops::TensorNode>>();
  py::class_<Promise>(module, "StubPromise",
                      "The producer's end of a stub, which fails if this is dropped unsettled.")
      .def(py::init<const py::handle&>(), result)
      .def_property_readonly("stub", [](const Promise& self) { return to_python(self->stub()); })
      .def(
          "set_description",
          [](const Promise& self, const py::handle& object) {
            self->set_description(to_description(object));
          },
          py::arg("description"))
      .def(
          "set_value",
          [](const Promise& self, const py::handle& object) { self->set_value(to_value(object)); },
          py::arg("value"))
      .def("set_exception", set_exception, py::arg("exception"));

  py::class_<Executor>(module, "Executor",
                       "Runs calls in order, in two stages, and returns their stubs at once.")
      .def(py::init<>())
      .def("submit", &Executor::submit, py::arg("compute"), result, py::arg("infer") = py::none(),
           "infer(*descriptions) describes the result, and compute(*values) makes it.")
      .def("wait_idle", &Executor::wait_idle, py::arg("timeout") = py::none())
      .def(
          "cancel", [](const Executor& self) { self.stages->cancel(); },
          "Calls that are not being computed, and later ones, raise Cancelled.")
      .def("__enter__", [](const py::object& self) { return self; })
      .def("__exit__", [](const Executor& self, const py::handle& type, const py::args&) {
        if (!type.is_none()) return self.stages->cancel();
        while (!self.stages->is_idle()) self.wait_idle(std::nullopt);
      });
}

}  // namespace penstock::python
