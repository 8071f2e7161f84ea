// TensorNode in Python, and its ways out: DLPack and NumPy.
#include <pybind11/stl.h>

#include "ops/core/text.hpp"
#include "ops/interop/dlpack.hpp"
#include "python/convert.hpp"
#include "python/nodes.hpp"

namespace penstock::python {
namespace {

using Self = Handle<ops::TensorNode>;
using Pair = std::optional<std::pair<int, int>>;

ops::Shape shape_of(const Self& self) {
  (void)await([&](const Wait& wait) { return self.node().wait_shape(wait); });
  return self.node().shape();
}

// A consumer renames the capsule, and from then on is the one to call the deleter.
template <class Managed>
py::object capsule_of(const ops::Value& value, const ops::DlpackRequest& request) {
  static constexpr const char* name =
      std::is_same_v<Managed, DLManagedTensor> ? "dltensor" : "dltensor_versioned";
  std::optional<WithoutGil> others_run;
  if (value.device() != nullptr || request.copy == true) others_run.emplace();
  Managed* const managed = ops::lend<Managed>(value, request);
  others_run.reset();
  PyObject* const capsule = PyCapsule_New(managed, name, [](PyObject* self) {
    if (PyCapsule_IsValid(self, name) == 0) return;
    auto* const unused = static_cast<Managed*>(PyCapsule_GetPointer(self, name));
    unused->deleter(unused);
  });
  if (capsule != nullptr) return py::reinterpret_steal<py::object>(capsule);
  managed->deleter(managed);
  throw py::error_already_set();
}

py::object dlpack(const Self& self, std::optional<std::int64_t> stream, Pair max_version,
                  Pair device, std::optional<bool> copy) {
  ops::DlpackRequest request{.stream = stream, .copy = copy};
  if (device) {
    if (device->first != kDLCPU && device->first != kDLCUDA)
      throw ops::CannotLend("a tensor can go only to the host or CUDA");
    request.device = {static_cast<DLDeviceType>(device->first), device->second};
  }
  return max_version && max_version->first >= 1
             ? capsule_of<DLManagedTensorVersioned>(self.value(), request)
             : capsule_of<DLManagedTensor>(self.value(), request);
}

py::array numpy(const Self& self) {
  ops::Value value = self.value();
  if (value.device() != nullptr) {
    const WithoutGil others_run;
    value = value.tensor().clone();
  }
  return array_of(value);
}

py::object as_array(const Self& self, const py::object& dtype, std::optional<bool> copy) {
  if (copy == false && self.value().device() != nullptr)
    throw py::value_error("the tensor is on a GPU, and a copy was forbidden");
  return py::module_::import("numpy").attr("array")(numpy(self), dtype, py::arg("copy") = copy);
}

std::string device_of(const Self& self) {
  const ops::DeviceMemory* const device = self.value().device();
  return device != nullptr ? ops::formatted("cuda:{}", device->index()) : "cpu";
}

std::string summary_of(const Self& self) {
  try {
    return self.stub()->is_described() ? to_string(self.description()) : "pending";
  } catch (const std::exception&) {
    return "failed";
  }
}

}  // namespace

void bind_tensor_node(py::module_& module) {
  const py::none none;
  py::class_<Self, NodeHandle>(module, "TensorNode",
                               "A stub tensor. Its type and shape need only the description.")
      .def_property_readonly(
          "shape", [](const Self& self) { return to_python(ops::PartialShape(shape_of(self))); },
          "It waits for the value only if a size is unknown.")
      .def_property_readonly("dtype",
                             [](const Self& self) { return to_python(self.description().type); })
      .def_property_readonly(
          "ndim", [](const Self& self) { return self.description().shape.sizes().size(); })
      .def_property_readonly("device", device_of, "'cpu' or 'cuda:N'.")
      .def("__len__",
           [](const Self& self) {
             const ops::Shape shape = shape_of(self);
             if (shape.rank() == 0) throw py::type_error("a tensor without axes has no length");
             return shape[0];
           })
      .def("__bool__", [](const Self&) { return true; })
      .def("__repr__", [](const Self& self) { return "<TensorNode " + summary_of(self) + '>'; })
      .def(
          "wait",
          [](const Self& self, Timeout timeout) {
            if (ops::DeviceMemory* const device = self.value(timeout).device())
              (void)await([device](const Wait& wait) { return device->wait(wait); }, timeout);
          },
          py::arg("timeout") = none, "Waits for the value, and on a GPU for its copy.")
      .def("numpy", numpy, "The same memory as an array, or from a GPU a copy.")
      .def("__array__", as_array, py::arg("dtype") = none, py::arg("copy") = none)
      .def("__dlpack__", dlpack, py::kw_only(), py::arg("stream") = none,
           py::arg("max_version") = none, py::arg("dl_device") = none, py::arg("copy") = none)
      .def("__dlpack_device__", [](const Self& self) {
        const DLDevice device = ops::dlpack_device(self.value());
        return py::make_tuple(static_cast<int>(device.device_type), device.device_id);
      });
}

}  // namespace penstock::python
