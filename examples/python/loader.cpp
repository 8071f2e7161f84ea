// What penstock/_loader.py needs of the ops. It checks the arguments and counts the epochs.
#include "ops/loader.hpp"

#include <pybind11/stl.h>

#include "ops/device.hpp"
#include "ops/stub/promise.hpp"
#include "python/nodes.hpp"
#include "python/run.hpp"

namespace penstock::python {
namespace {

using Reasons = std::vector<std::string>;

py::list texts_of(const Reasons& lines) {
  py::list texts;
  for (const std::string& line : lines) texts.append(text_of(line));
  return texts;
}

// Epoch after epoch, from some place on. One thread at a time pops.
struct Epochs {
  /// Images and labels, or None at an epoch's end. It moves `place` past them.
  py::object pop(ops::Progress& place) const {
    Run::Batch batch;
    if (await([this, &batch](const Wait& wait) { return run->pop(batch, wait); }) != Status::ok) {
      place = {place.epoch + 1, 0, 0};
      return py::none();
    }
    place = batch.next;
    return py::make_tuple(to_python(ops::settled_stub(std::move(batch.columns[0]))),
                          to_python(ops::settled_stub(std::move(batch.columns[1]))));
  }

  Threaded<Run> run;
  std::shared_ptr<Reasons> skipped;
};

struct Opened {
  std::shared_ptr<const ops::Loader> loader;
  StartRun start;
  ops::RunOptions options;
  std::optional<ops::Identity> identity = std::nullopt;
};

struct Pipeline {
  Epochs start(const ops::Progress& place) const {
    auto skipped = std::make_shared<Reasons>();
    ops::RunOptions options = opened->options;
    options.start = place;
    options.on_skip = [skipped](const std::string& reason) { skipped->push_back(reason); };
    return {{opened->start(opened->loader->batches(), options), "a Loader"}, skipped};
  }

  const ops::Identity& identity() const {
    std::optional<ops::Identity>& known = opened->identity;
    if (known) return *known;
    const auto found = std::make_shared<ops::Identity>();
    run_aside(
        [found, loader = opened->loader](const std::stop_token&) { *found = loader->identity(); });
    return known.emplace(*found);
  }

  ops::Progress parse_state(const std::string& text) const {
    const ops::Progress place = ops::ResumeState::parse(text, identity()).next;
    if (place.position > opened->loader->batches().input().size())
      throw py::value_error("it is damaged: its position is past the end");
    return place;
  }

  Threaded<Opened> opened;
};

ops::LoaderOptions loader_options(const py::dict& given) {
  ops::LoaderOptions options;
  const auto take = [&]<class T>(const char* name, T& value) { value = given[name].cast<T>(); };
  options.data.path = given["path"].cast<std::string>();
  if (!given["split"].is_none())
    options.data.split = static_cast<ops::Split>(given["split"].cast<int>());
  take("classes", options.data.classes);
  take("size", options.data.size);
  take("augment", options.data.augment);
  take("shuffle", options.shuffle);
  take("seed", options.seed);
  take("batch_size", options.batch.size);
  take("drop_last", options.batch.drop_last);
  take("normalize", options.batch.normalize);
  if (!given["cache"].is_none()) {
    ops::CachePlace& cache = options.data.cache.emplace();
    take("cache", cache.where);
    if (!given["cache_size"].is_none())
      cache.budget = ops::CachePlace::parse_budget(given["cache_size"].cast<std::string>());
  }
  options.shard = ops::Shard::parse(given["shard"].cast<std::string>());
  options.shard.mode = static_cast<ops::Shard::Mode>(given["shard_mode"].cast<int>());
  return options;
}

Pipeline open(const py::kwargs& given) {
  ops::LoaderOptions options = loader_options(given);
  ops::RunOptions run{.epochs = ops::RunOptions::endless,
                      .on_error = static_cast<ops::OnError>(given["on_error"].cast<int>())};
  if (!given["workers"].is_none())
    run.workers = options.data.build_workers = given["workers"].cast<std::size_t>();
  ops::Device device = ops::Device::parse(given["device"].cast<std::string>());
  if (device.is_cuda && !device.index) device.index = current_gpu();

  const auto opened = std::make_shared<std::unique_ptr<Opened>>();
  run_aside([=](std::stop_token stop) mutable {
    StartRun start = device.is_cuda ? runs_on_gpu(*device.index) : runs_on_host();
    options.data.stop_building = std::move(stop);
    *opened = std::make_unique<Opened>(
        Opened{std::make_shared<ops::Loader>(options), std::move(start), run});
  });
  return {{std::move(*opened), "a Loader"}};
}

}  // namespace

void bind_loader(py::module_& module) {
  py::class_<ops::Progress>(module, "Place")
      .def(py::init([](std::uint64_t epoch) { return ops::Progress{epoch}; }))
      .def("copy", [](const ops::Progress& self) { return self; })
      .def_readonly("epoch", &ops::Progress::epoch)
      .def_readonly("position", &ops::Progress::position);

  py::class_<Epochs>(module, "Epochs")
      .def("pop", &Epochs::pop)
      .def("take_skipped",
           [](const Epochs& self) { return texts_of(std::exchange(*self.skipped, {})); });

  py::class_<Pipeline>(module, "Pipeline")
      .def(py::init(&open))
      .def("__len__", [](const Pipeline& self) { return self.opened->loader->batches().size(); })
      .def("rows", [](const Pipeline& self) { return self.opened->loader->batches().rows(); })
      .def("notices", [](const Pipeline& self) { return texts_of(self.opened->loader->notices()); })
      .def("classes",
           [](const Pipeline& self) {
             py::dict classes;
             for (const auto& [name, label] : self.opened->loader->classes())
               classes[text_of(name)] = label;
             return classes;
           })
      .def("start", &Pipeline::start)
      .def("state",
           [](const Pipeline& self, ops::Progress place) {
             return ops::ResumeState{place, {}}.text(self.identity());
           })
      .def("parse_state", &Pipeline::parse_state);

  module.def("launched_shard", []() -> std::optional<std::pair<std::uint64_t, std::uint64_t>> {
    const std::optional<ops::Shard> shard = ops::Shard::from_environment();
    return shard ? std::optional(std::pair(shard->rank, shard->world)) : std::nullopt;
  });
}

}  // namespace penstock::python
