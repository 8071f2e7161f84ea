#include "feed/consumer.hpp"

#include <iostream>

#include "ops/bottleneck.hpp"
#include "ops/files.hpp"
#include "ops/image/contact_sheet.hpp"
#include "ops/text.hpp"

namespace penstock::feed {

Consumer::Consumer(const Options& options)
    : options_(options),
      loader_(options.loader),
      report_(loader_.batches().rows(), options.json, loader_.has_cache()) {
  for (const std::string& notice : options.notices) say(notice);
  for (const std::string& notice : loader_.notices()) say(notice);
  if (options.state) resume(*options.state);
  if (options.trace) {
    timeline_ = std::make_unique<ops::Timeline>(*options.trace);
  } else if (options.report) {
    timeline_ = std::make_unique<ops::Timeline>();
  }
}

void Consumer::resume(const std::string& path) {
  identity_ = loader_.identity();
  if (!std::filesystem::exists(path)) return save();
  try {
    const ops::Tensor file = ops::read_file(path.c_str(), std::size_t{1} << 20U);
    const std::string_view text(reinterpret_cast<const char*>(file.bytes().data()),
                                file.bytes().size());
    // These ranks do not keep step, so one's file says nothing of how far the others got.
    if (options_.files_are_per_rank) (void)ops::ResumeState::parse(text, identity_);
    state_ = loader_.resume(text, identity_);
  } catch (const std::exception& error) {
    throw ops::DataError(path, std::string("cannot resume: ") + error.what());
  }
  if (state_.next.epoch >= options_.run.epochs)
    say(ops::formatted("{}: {} epochs are done; raise --epochs to go on", path, state_.next.epoch));
}

void Consumer::save() const {
  if (options_.state) ops::replace_file(*options_.state, state_.text(identity_));
}

ops::RunOptions Consumer::run_options() {
  ops::RunOptions run = options_.run;
  run.start = state_.next;
  run.timeline = timeline_.get();
  run.on_skip = [this](const std::string& reason) { report_.skip(reason); };
  start_ = ops::Timeline::Clock::now();
  report_.start(state_.next.epoch, loader_.has_cache() ? opened_ : start_);
  return run;
}

void Consumer::take(const ops::BatchInfo& batch, const ReadColumn& read) {
  // A later run from this state may ask for the epoch's digest.
  for (std::size_t i = 0; (options_.digest || options_.state) && i < batch.columns.size(); ++i)
    state_.digest.add(i, read(i), batch.rows);
  if (options_.preview) {
    ops::write_contact_sheet(*options_.preview, ops::Tensor(batch.columns[0], read(0).data()));
    options_.preview.reset();
  }
  report_.add(batch, loader_.take_misses(batch));
  state_.next = batch.next;
  save();
}

void Consumer::end_epoch() {
  report_.end_epoch(options_.digest ? std::optional(state_.digest.hex()) : std::nullopt);
  state_ = {{state_.next.epoch + 1, 0, 0}, {}};
  save();
}

void Consumer::finish() {
  if (!timeline_) return;
  const ops::Timeline::Seconds length = ops::Timeline::Clock::now() - start_;
  if (options_.report)
    (options_.json ? std::cerr : std::cout)
        << ops::describe_bottleneck(timeline_->totals(), length);
  timeline_->finish();
}

}  // namespace penstock::feed
