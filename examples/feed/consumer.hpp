// The end of penstock-feed's pipeline: what is done with each batch.
#pragma once

#include <memory>

#include "feed/options.hpp"
#include "feed/report.hpp"

namespace penstock::feed {

class Consumer {
 public:
  /// Opens the data, and the state if there is one.
  explicit Consumer(const Options& options);

  void run();

 private:
  ops::LoaderOptions loader_options();
  void resume(const std::string& path);
  void save() const;
  void take(const ops::LoadedBatch& batch);
  void preview(const ops::LoadedBatch& batch) const;
  void end_epoch();

  // Building a cache is part of the first epoch's time.
  ops::Timeline::Clock::time_point opened_ = ops::Timeline::Clock::now();
  Options options_;
  std::unique_ptr<ops::Timeline> timeline_;
  ops::Loader loader_;
  ops::ResumeState state_;
  Report report_;
};

}  // namespace penstock::feed
