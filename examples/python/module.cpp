// The extension module penstock._core. The penstock package wraps it in the public API.
#include "python/nodes.hpp"

PYBIND11_MODULE(_core, module, pybind11::mod_gil_not_used()) {
  namespace python = penstock::python;
  module.attr("__version__") = PENSTOCK_VERSION;
  python::translate_exceptions();
  python::watch_forks();
  pybind11::module_::import("atexit").attr("register")(
      pybind11::cpp_function(python::prepare_to_exit));
  python::bind_nodes(module);
  python::bind_tensor_node(module);
  python::bind_producers(module);
  python::bind_options(module);
  python::bind_data(module);
  python::bind_loader(module);
}
