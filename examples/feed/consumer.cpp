#include "feed/consumer.hpp"

#include <iostream>

#include "ops/core/text.hpp"
#include "ops/image/contact_sheet.hpp"
#include "ops/io/files.hpp"
#include "ops/trace/bottleneck.hpp"

namespace penstock::feed {
namespace {

// A column on the host: a copy if it is on a GPU, and otherwise a view.
ops::Tensor on_host(const ops::Tensor& column) {
  if (column.device() != nullptr) return column.clone();
  return {column.spec(), column.bytes().data()};
}

}  // namespace

Consumer::Consumer(const Options& options)
    : options_(options),
      loader_(loader_options()),
      report_(loader_.batches().rows(), options.json, loader_.data().has_cache) {
  for (const std::string& notice : options.notices) say(notice);
  for (const std::string& notice : loader_.notices()) say(notice);
  if (options.state) resume(*options.state);
}

ops::LoaderOptions Consumer::loader_options() {
  ops::LoaderOptions loader = options_.loader;
  if (const auto [is_cuda, index] = options_.device; is_cuda)
    loader.device = ops::gpu_device(index ? *index : ops::own_gpu());
  if (options_.trace) {
    timeline_ = std::make_unique<ops::Timeline>(*options_.trace);
  } else if (options_.report) {
    timeline_ = std::make_unique<ops::Timeline>();
  }
  loader.run.timeline = timeline_.get();
  loader.run.on_skip = [this](const std::string& reason) { report_.skip(reason); };
  return loader;
}

void Consumer::resume(const std::string& path) {
  const ops::Identity& identity = loader_.identity();
  if (!std::filesystem::exists(path)) return save();
  try {
    const ops::Tensor file = ops::read_file(path.c_str(), std::size_t{1} << 20U);
    // The ranks are not synchronized, so one's state file says nothing of the others' progress.
    if (options_.files_are_per_rank) (void)ops::ResumeState::parse(file.chars(), identity);
    state_ = loader_.resume(file.chars(), identity);
  } catch (const std::exception& error) {
    throw ops::DataError(path, std::string("cannot resume: ") + error.what());
  }
  if (state_.next.epoch >= options_.loader.run.epochs)
    say(ops::formatted("{}: {} epochs are done; raise --epochs to go on", path, state_.next.epoch));
}

void Consumer::save() const {
  if (options_.state) ops::replace_file(*options_.state, state_.text(loader_.identity()));
}

void Consumer::run() {
  const ops::Timeline::Clock::time_point start = ops::Timeline::Clock::now();
  report_.start(state_.next.epoch, loader_.data().has_cache ? opened_ : start);
  loader_.seek(state_.next);
  for (std::uint64_t batches = 0; batches != options_.stop_after;) {
    const Result<ops::LoadedBatch> batch = loader_.next();
    if (batch.status() == Status::closed) break;
    if (batch.status() == Status::end_of_epoch) {
      end_epoch();
    } else {
      take(batch.value());
      ++batches;
    }
  }
  loader_.stop();
  if (!timeline_) return;
  const ops::Timeline::Seconds length = ops::Timeline::Clock::now() - start;
  if (options_.report)
    (options_.json ? std::cerr : std::cout)
        << ops::describe_bottleneck(timeline_->totals(), length);
  timeline_->finish();
}

void Consumer::take(const ops::LoadedBatch& batch) {
  const ops::BatchInfo& info = batch.info;
  // A later run from this state may ask for the epoch's digest.
  for (std::size_t i = 0; (options_.digest || options_.state) && i < batch.columns.size(); ++i) {
    if (is_string(info.columns[i].type)) {
      for (const std::string& string : info.strings[i]) state_.digest.add(i, string);
    } else {
      state_.digest.add(i, on_host(batch.columns[i]).bytes(), info.rows);
    }
  }
  if (options_.preview) preview(batch);
  options_.preview.reset();

  // An epoch's time includes its last copy.
  ops::DeviceMemory* const device = batch.columns[0].device();
  if (device != nullptr && info.index + 1 >= loader_.batches().size()) (void)device->wait({});
  report_.add(info);
  state_.next = info.next;
  save();
}

void Consumer::preview(const ops::LoadedBatch& batch) const {
  for (std::size_t column = 0; column < batch.columns.size(); ++column) {
    if (batch.info.schema->role_of(column) != ops::Role::image) continue;
    ops::Tensor images = on_host(batch.columns[column]);
    if (options_.loader.batch.normalize) images = loader_.batches().normalizer().undo(images);
    return ops::write_contact_sheet(*options_.preview, images);
  }
  throw std::invalid_argument("--preview needs a column of images");
}

void Consumer::end_epoch() {
  report_.end_epoch(options_.digest ? std::optional(state_.digest.hex()) : std::nullopt);
  state_ = {loader_.place(), {}};
  save();
}

}  // namespace penstock::feed
