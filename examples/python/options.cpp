// ops::LoaderOptions and its parts, for penstock/_options.py to fill in.
#include <pybind11/native_enum.h>
#include <pybind11/stl.h>

#include "ops/loader/loader.hpp"
#include "python/nodes.hpp"

namespace penstock::python {
namespace {

template <class Enum>
void bind_enum(py::module_& module, const char* name,
               std::initializer_list<std::pair<const char*, Enum>> values) {
  py::native_enum<Enum> bound(module, name, "enum.Enum");
  for (const auto& [word, value] : values) bound.value(word, value);
  bound.finalize();
}

void bind_data_options(py::module_& module) {
  using ops::CropOptions, ops::DataOptions, ops::Interpolation;
  bind_enum<Interpolation>(
      module, "Interpolation",
      {{"bilinear", Interpolation::bilinear}, {"bicubic", Interpolation::bicubic}});
  py::class_<CropOptions>(module, "CropOptions")
      .def_readwrite("resize", &CropOptions::resize)
      .def_readwrite("interpolation", &CropOptions::interpolation)
      .def_readwrite("crop_scale", &CropOptions::crop_scale)
      .def_readwrite("flip", &CropOptions::flip);

  py::class_<DataOptions>(module, "DataOptions")
      .def_readwrite("classes", &DataOptions::classes)
      .def_readwrite("augment", &DataOptions::augment)
      .def_readwrite("crop", &DataOptions::crop)
      .def("set_size", [](DataOptions& self, std::size_t height,
                          std::size_t width) { self.size = {height, width}; })
      .def("set_split",
           [](DataOptions& self, const std::string& name) {
             self.split = ops::split_named(name);
             if (!self.split)
               throw py::value_error("split must be 'train', 'val' or 'test', not '" + name + "'");
           })
      .def("set_cache",
           [](DataOptions& self, const std::string& where, const std::optional<std::string>& size) {
             self.cache = {where, size.transform(ops::CachePlace::parse_budget)};
           })
      .def("add_field",
           [](DataOptions& self, const std::string& name, const std::string& extensions) {
             self.fields.push_back({name, extensions});
           });
}

void bind_batch_options(py::module_& module) {
  using ops::BatchOptions, ops::DataType, ops::Normalization;
  bind_enum<DataType>(module, "FloatType",
                      {{"float32", DataType::float32},
                       {"float16", DataType::float16},
                       {"bfloat16", DataType::bfloat16}});
  py::class_<Normalization>(module, "Normalization")
      .def_readwrite("mean", &Normalization::mean)
      .def_readwrite("deviation", &Normalization::deviation)
      .def_readwrite("type", &Normalization::type);

  py::class_<BatchOptions>(module, "BatchOptions")
      .def_readwrite("size", &BatchOptions::size)
      .def_readwrite("drop_last", &BatchOptions::drop_last)
      .def_readwrite("normalize", &BatchOptions::normalize)
      .def_readwrite("normalization", &BatchOptions::normalization)
      .def_readwrite("pad", &BatchOptions::pad)
      .def_readwrite("column_pads", &BatchOptions::column_pads)
      .def_readwrite("with_index", &BatchOptions::with_index);
}

}  // namespace

void bind_options(py::module_& module) {
  using ops::LoaderOptions, ops::OnError, ops::RunOptions, ops::Shard;
  bind_data_options(module);
  bind_batch_options(module);

  bind_enum<OnError>(module, "OnError", {{"fail", OnError::fail}, {"skip", OnError::skip}});
  py::class_<RunOptions>(module, "RunOptions")
      .def_readwrite("workers", &RunOptions::workers)
      .def_readwrite("prefetch", &RunOptions::prefetch)
      .def_readwrite("on_error", &RunOptions::on_error);

  bind_enum<Shard::Mode>(
      module, "ShardMode",
      {{"exact", Shard::Mode::exact}, {"pad", Shard::Mode::pad}, {"drop", Shard::Mode::drop}});
  py::class_<LoaderOptions>(module, "LoaderOptions")
      .def(py::init<>())
      .def_readwrite("data", &LoaderOptions::data)
      .def_readwrite("shuffle", &LoaderOptions::shuffle)
      .def_readwrite("seed", &LoaderOptions::seed)
      .def_readwrite("batch", &LoaderOptions::batch)
      .def_readwrite("run", &LoaderOptions::run)
      .def("set_shard", [](LoaderOptions& self, std::string_view text, Shard::Mode mode) {
        self.shard = Shard::parse(text);
        self.shard.mode = mode;
      });
}

}  // namespace penstock::python
