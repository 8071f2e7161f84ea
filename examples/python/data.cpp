// The kinds of data, for penstock/_data.py.
#include "python/data.hpp"

#include <pybind11/stl.h>

#include "ops/image/formats.hpp"
#include "ops/io/archive_reader.hpp"
#include "python/convert.hpp"
#include "python/nodes.hpp"
#include "python/user_code.hpp"

namespace penstock::python {
namespace {

Data data_at(const std::string& path) {
  return {[path](ops::DataOptions options) {
    options.path = path;
    return ops::DataSet::open(options);
  }};
}

// `labels` is an array, or a list of the classes' names.
Data data_of_files(const py::iterable& files, const py::object& labels) {
  ops::FileNames paths;
  for (const py::handle file : files) paths.add(file.cast<std::string_view>());
  if (!py::isinstance<py::list>(labels)) {
    const auto array = std::make_shared<const ops::Tensor>(to_tensor(labels));
    return {[paths, array](const ops::DataOptions& options) {
      return ops::DataSet::of_files({paths, array->clone()}, options);
    }};
  }
  return {[paths, names = labels.cast<std::vector<std::string>>()](ops::DataOptions options) {
    const ops::Findings chosen{std::exchange(options.classes, {})};
    return ops::DataSet::of_files(ops::FileList::with_classes(paths, names, chosen), options);
  }};
}

Data data_of_shards(const std::vector<std::string>& patterns) {
  return {[patterns](const ops::DataOptions& options) {
    return ops::DataSet::of_shards({std::from_range, patterns}, options);
  }};
}

Data data_of_rows(py::object reader, std::uint64_t size, const std::string& name,
                  bool is_thread_safe, bool has_transform, bool has_size) {
  const Leaves leaves = !has_transform ? Leaves::converted
                        : has_size     ? Leaves::kept_but_image
                                       : Leaves::kept;
  return {
      [name, source = python_source(std::move(reader), size, is_thread_safe, leaves)](
          const ops::DataOptions& options) { return ops::DataSet::of_rows(source, options, name); },
      true};
}

}  // namespace

void bind_data(py::module_& module) {
  py::class_<Data>(module, "Data")
      .def_static("at", data_at)
      .def_static("of_files", data_of_files)
      .def_static("of_shards", data_of_shards)
      .def_static("of_rows", data_of_rows, py::arg("reader"), py::arg("size"), py::arg("name"),
                  py::arg("is_thread_safe"), py::arg("has_transform"), py::arg("has_size"));
  module.def("names_an_image",
             [](std::string_view path) { return ops::judge_name(path) == ops::NameSays::image; });
  module.def("names_a_tar", [](const std::string& path) { return ops::has_tar_extension(path); });
  module.def("is_pattern", [](const std::string& path) { return ops::is_pattern(path); });
}

}  // namespace penstock::python
