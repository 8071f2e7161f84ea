// What penstock/_loader.py needs of the ops. It checks the arguments and counts the epochs.
#include "ops/loader.hpp"

#include <pybind11/stl.h>

#include <map>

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
    if (batch.is_repeat)
      warnings->emplace_back("repeated a row, so that this rank has as many batches as the others");
    return py::make_tuple(to_python(ops::settled_stub(std::move(batch.columns[0]))),
                          to_python(ops::settled_stub(std::move(batch.columns[1]))));
  }

  Threaded<Run> run;
  std::shared_ptr<Reasons> warnings;
};

struct Opened {
  std::shared_ptr<const ops::Loader> loader;
  ops::Device device;
  std::optional<std::size_t> workers;
  std::optional<std::size_t> prefetch;
  ops::OnError on_error;
  std::map<int, StartRun> gpus = {};
  std::optional<ops::Identity> identity = std::nullopt;
};

struct Pipeline {
  // A trainer may choose the GPU, and start the other ranks, after the loader is made.
  Epochs start(const ops::Progress& place) const {
    auto warnings = std::make_shared<Reasons>();
    const ops::RunOptions options{
        .workers = opened->workers.value_or(ops::usable_cores()),
        .epochs = ops::RunOptions::endless,
        .start = place,
        .on_error = opened->on_error,
        .on_skip =
            [warnings](const std::string& reason) { warnings->push_back("skipped " + reason); },
        .prefetch = opened->prefetch};
    const ops::Device device = opened->device;
    const StartRun run =
        !device.is_cuda ? runs_on_host() : gpu(device.index ? *device.index : own_gpu());
    return {{run(opened->loader->batches(), options), "a Loader"}, warnings};
  }

  // Making its context takes a while.
  StartRun gpu(int index) const {
    if (!opened->gpus.contains(index)) {
      const auto made = std::make_shared<StartRun>();
      run_aside([made, index](const std::stop_token&) { *made = runs_on_gpu(index); });
      opened->gpus.emplace(index, *made);
    }
    return opened->gpus.at(index);
  }

  Pipeline with_shard(std::uint64_t rank, std::uint64_t world) const {
    const ops::Loader& loader = *opened->loader;
    auto other = std::make_unique<Opened>(
        std::make_shared<ops::Loader>(loader, ops::Shard{rank, world, loader.shard().mode}),
        opened->device, opened->workers, opened->prefetch, opened->on_error, opened->gpus);
    return {{std::move(other), "a Loader"}};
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
    return opened->loader->resume(text, identity()).next;
  }

  bool is_at_end(const ops::Progress& place) const {
    const ops::BatchOp& batches = opened->loader->batches();
    return place.batch != 0 &&
           (place.batch >= batches.size() ||
            (!batches.options().count && place.position >= batches.input().size()));
  }

  Threaded<Opened> opened;
};

ops::LoaderOptions loader_options(const py::dict& given) {
  ops::LoaderOptions options;
  const auto take = [&]<class T>(const char* name, T& value) { value = given[name].cast<T>(); };
  options.data.path = given["path"].cast<std::string>();
  if (!given["split"].is_none()) {
    const auto name = given["split"].cast<std::string>();
    options.data.split = ops::split_named(name);
    if (!options.data.split)
      throw py::value_error("split must be 'train', 'val' or 'test', not '" + name + "'");
  }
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
  const auto workers = given["workers"].cast<std::optional<std::size_t>>();
  const auto prefetch = given["prefetch"].cast<std::optional<std::size_t>>();
  const auto on_error = static_cast<ops::OnError>(given["on_error"].cast<int>());
  const ops::Device device = ops::Device::parse(given["device"].cast<std::string>());
  if (workers) options.data.build_workers = *workers;
  if (device.is_cuda && !device.index) (void)own_gpu();  // for its error

  const auto opened = std::make_shared<std::unique_ptr<Opened>>();
  run_aside([=](std::stop_token stop) mutable {
    std::map<int, StartRun> gpus;
    if (device.index) gpus.emplace(*device.index, runs_on_gpu(*device.index));
    options.data.stop_building = std::move(stop);
    *opened = std::make_unique<Opened>(std::make_shared<ops::Loader>(options), device, workers,
                                       prefetch, on_error, std::move(gpus));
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
      .def("take_warnings",
           [](const Epochs& self) { return texts_of(std::exchange(*self.warnings, {})); });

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
      .def("with_shard", &Pipeline::with_shard)
      .def("is_sharded",
           [](const Pipeline& self) { return self.opened->loader->shard().world > 1; })
      .def("is_at_end", &Pipeline::is_at_end)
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
