// ops::Loader, for penstock/_loader.py, which checks the arguments and counts the epochs.
#include "ops/loader/loader.hpp"

#include <pybind11/stl.h>

#include <map>
#include <mutex>

#include "ops/sampling/samplers.hpp"
#include "ops/stub/promise.hpp"
#include "python/convert.hpp"
#include "python/data.hpp"
#include "python/nodes.hpp"
#include "python/user_code.hpp"

namespace penstock::python {
namespace {

using Reasons = std::vector<std::string>;

py::list texts_of(const Reasons& lines) {
  py::list texts;
  for (const std::string& line : lines) texts.append(text_of(line));
  return texts;
}

// A Loader whose workers end before the interpreter does, unless the user's code holds one up.
class Running {
 public:
  Running(ops::Loader started, bool runs_python)
      : loader(std::make_shared<ops::Loader>(std::move(started))), runs_python_(runs_python) {}
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    at_exit_.reset();
    if (runs_python_ && !is_left_) stop();
  }

  const std::shared_ptr<ops::Loader> loader;

 private:
  void stop() {
    if (!runs_python_) return loader->stop();
    is_left_ = true;
    run_detached([kept = loader] { kept->stop(); });
  }

  const bool runs_python_;
  bool is_left_ = false;
  std::optional<std::stop_callback<std::function<void()>>> at_exit_{std::in_place, exit_token(),
                                                                    [this] { stop(); }};
};

// A stream of batches from some position on. One thread at a time pops.
struct Epochs {
  /// Returns a batch and its indices, or None at an epoch's end, and advances `place` past them.
  /// `convert` is None, or turns a TensorNode into a framework's array.
  py::object pop(ops::Progress& place, const py::object& convert) {
    ops::Loader& loader = *running->loader;
    try {
      (void)await([&](const Wait& wait) {
        if (!undelivered) undelivered = loader.next(wait);
        const Status status = undelivered->status();
        if (status == Status::timeout) undelivered.reset();
        return status;
      });
    } catch (const Interrupted&) {
      throw;
    } catch (...) {
      has_failed = true;
      running.end();  // the run holds the error, whose traceback will hold this object
      throw;
    }
    // A signal handler that saves the state, or raises, must find the batch still undelivered.
    if (PyErr_CheckSignals() != 0) throw Interrupted();
    Result<ops::LoadedBatch> batch = *std::exchange(undelivered, std::nullopt);
    py::object popped = batch ? python_batch(*std::move(batch), convert) : py::none();
    place = loader.place();
    return popped;
  }

  py::object python_batch(ops::LoadedBatch batch, const py::object& convert) const {
    const ops::BatchInfo& info = batch.info;
    if (info.is_repeat)
      warnings->emplace_back("repeated a row, so that this rank has as many batches as the others");
    const auto column_at = [&](std::size_t column) -> py::object {
      if (const ops::DataType type = info.columns[column].type; is_string(type)) {
        py::list strings;
        for (const std::string& bytes : info.strings[column])
          strings.append(string_of(type, bytes));
        return strings;
      }
      py::object node = to_python(ops::settled_stub(std::move(batch.columns[column])));
      return convert.is_none() ? node : convert(node);
    };
    const bool has_index = running->loader->batches().options().with_index;
    return py::make_tuple(structure_of(*info.schema, plain).build(column_at),
                          has_index ? column_at(info.columns.size() - 1) : py::none());
  }

  Threaded<Running> running;
  std::shared_ptr<const Structure> plain;
  std::shared_ptr<Reasons> warnings;
  bool has_failed = false;
  std::optional<Result<ops::LoadedBatch>> undelivered = std::nullopt;
};

// Picks the device late, since a trainer may choose the GPU, and start the other ranks, after the
// loader is made.
class Devices {
 public:
  explicit Devices(std::string_view name) : name_(ops::DeviceName::parse(name)) {}

  /// Throws if there is no such GPU. Creates no CUDA context on a GPU that has yet to be chosen.
  void check() {
    if (name_.index) (void)current();
    if (name_.is_cuda && !name_.index) (void)ops::own_gpu();
  }

  std::shared_ptr<ops::Device> current() {
    if (!name_.is_cuda) return ops::host_device();
    const int index = name_.index ? *name_.index : ops::own_gpu();
    if (const std::lock_guard lock(mutex_); gpus_.contains(index)) return gpus_.at(index);
    // Creating a CUDA context takes a while.
    const auto made = std::make_shared<std::shared_ptr<ops::Device>>();
    run_interruptibly([made, index](const std::stop_token&) {
      *made = ops::gpu_device(index, run_in_background);
    });
    const std::lock_guard lock(mutex_);
    return gpus_.try_emplace(index, *made).first->second;
  }

 private:
  const ops::DeviceName name_;
  std::mutex mutex_;
  std::map<int, std::shared_ptr<ops::Device>> gpus_;
};

struct Opened {
  std::shared_ptr<const ops::Loader> loader;
  std::shared_ptr<Devices> devices;
  std::shared_ptr<const Structure> plain;
  bool runs_python;
  std::atomic<bool> knows_identity = false;
};

struct Pipeline {
  const ops::Loader& loader() const { return *opened->loader; }

  // The user's code may change between epochs, so a run that calls any stops at its epoch's end.
  Epochs start(const ops::Progress& place) const {
    auto warnings = std::make_shared<Reasons>();
    ops::LoaderOptions options = loader().options();
    options.device = opened->devices->current();
    options.run.epochs = opened->runs_python ? place.epoch + 1 : ops::RunOptions::endless;
    options.run.on_skip = [warnings](const std::string& reason) {
      warnings->push_back("skipped " + reason);
    };
    ops::Loader started(loader().data(), std::move(options));
    started.seek(place);
    std::unique_ptr<Running> running;
    {
      // Once the exit has begun, Running's constructor stops the workers.
      const WithoutGil others_run;
      running = std::make_unique<Running>(std::move(started), opened->runs_python);
    }
    return {{std::move(running), "a Loader"}, opened->plain, warnings};
  }

  Pipeline with_shard(std::uint64_t rank, std::uint64_t world) const {
    const auto other =
        std::make_shared<ops::Loader>(loader(), ops::Shard{rank, world, loader().shard().mode});
    return {{std::make_unique<Opened>(other, opened->devices, opened->plain, opened->runs_python),
             "a Loader"}};
  }

  const ops::Identity& identity() const {
    if (!opened->knows_identity)
      run_interruptibly(
          [kept = opened->loader](const std::stop_token&) { (void)kept->identity(); });
    opened->knows_identity = true;
    return loader().identity();
  }

  bool is_at_end(const ops::Progress& place) const {
    const ops::BatchOp& batches = loader().batches();
    return place.batch != 0 &&
           (place.batch >= batches.size() ||
            (!batches.options().count && place.position >= batches.input().size()));
  }

  Threaded<Opened> opened;
};

Pipeline open_pipeline(const Data& data, ops::LoaderOptions options, std::string_view device,
                       std::optional<std::vector<std::uint64_t>> indices,
                       std::optional<std::vector<double>> weights, py::object transform) {
  const auto devices = std::make_shared<Devices>(device);
  devices->check();
  if (options.run.workers) options.data.build_workers = *options.run.workers;
  const auto found = std::make_shared<std::optional<ops::DataSet>>();
  run_interruptibly([found, data, wanted = options.data](std::stop_token stop) mutable {
    wanted.stop_building = std::move(stop);
    *found = data.open(wanted);
  });

  const ops::Source& source = *(*found)->source;
  const bool is_dict =
      !options.data.fields.empty() && &source.schema() != &ops::Schema::labelled_images();
  const std::shared_ptr<const Structure> plain = Structure::of_schema(source.schema(), is_dict);
  if (indices || weights) {
    options.sampler = ops::sampler_of(source.size(), std::move(indices), std::move(weights),
                                      options.shuffle, options.seed);
  }
  const bool runs_python = data.is_python || !transform.is_none();
  if (!transform.is_none())
    options.transforms.push_back(
        {python_transform(std::move(transform), plain), "transform", ops::Drops::never});
  const auto loader = std::make_shared<ops::Loader>(std::move(**found), std::move(options));
  return {{std::make_unique<Opened>(loader, devices, plain, runs_python), "a Loader"}};
}

}  // namespace

void bind_loader(py::module_& module) {
  py::class_<ops::Progress>(module, "Place")
      .def(py::init<std::uint64_t, std::uint64_t, std::uint64_t>(), py::arg("epoch"),
           py::arg("position") = 0, py::arg("batch") = 0)
      .def("__reduce__",
           [](const ops::Progress& self) {
             return py::make_tuple(py::type::of<ops::Progress>(),
                                   py::make_tuple(self.epoch, self.position, self.batch));
           })
      .def("copy", [](const ops::Progress& self) { return self; })
      .def_readonly("epoch", &ops::Progress::epoch)
      .def_readonly("position", &ops::Progress::position);

  py::class_<Epochs>(module, "Epochs")
      .def("pop", &Epochs::pop)
      .def_readonly("has_failed", &Epochs::has_failed)
      .def("take_warnings",
           [](const Epochs& self) { return texts_of(std::exchange(*self.warnings, {})); });

  py::class_<Pipeline>(module, "Pipeline")
      .def(py::init(&open_pipeline))
      .def("__len__", [](const Pipeline& self) { return self.loader().batches().size(); })
      .def("rows", [](const Pipeline& self) { return self.loader().batches().rows(); })
      .def("source_size", [](const Pipeline& self) { return self.loader().data().source->size(); })
      .def("name_of",
           [](const Pipeline& self, std::uint64_t id) {
             return text_of(self.loader().data().source->name_of(id));
           })
      .def("notices", [](const Pipeline& self) { return texts_of(self.loader().notices()); })
      .def("classes",
           [](const Pipeline& self) {
             py::dict classes;
             for (const auto& [name, label] : self.loader().classes())
               classes[text_of(name)] = label;
             return classes;
           })
      .def("start", &Pipeline::start)
      .def("runs_ahead", [](const Pipeline& self) { return !self.opened->runs_python; })
      .def("with_shard", &Pipeline::with_shard)
      .def("is_sharded", [](const Pipeline& self) { return self.loader().shard().world > 1; })
      .def("is_at_end", &Pipeline::is_at_end)
      .def("state",
           [](const Pipeline& self, ops::Progress place) {
             return ops::ResumeState{place, {}}.text(self.identity());
           })
      .def("parse_state", [](const Pipeline& self, const std::string& text) {
        return self.loader().resume(text, self.identity()).next;
      });

  module.def("launched_shard", []() -> std::optional<std::pair<std::uint64_t, std::uint64_t>> {
    const std::optional<ops::Shard> shard = ops::Shard::from_environment();
    return shard ? std::optional(std::pair(shard->rank, shard->world)) : std::nullopt;
  });
}

}  // namespace penstock::python
