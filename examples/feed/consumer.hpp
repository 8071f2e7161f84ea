// The end of penstock-feed's pipeline: what is done with each batch, on whichever device.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "feed/options.hpp"
#include "feed/report.hpp"

namespace penstock::feed {

class Consumer {
 public:
  /// Opens the data, and the state if there is one.
  explicit Consumer(const Options& options);

  /// `device` has an Op, a backend and a stream, can read() a column, and can finish() its stream's
  /// work.
  template <class Device>
  void run(Device& device) {
    {
      typename Device::Op feed(loader_.batches(), run_options(), device.backend);
      for (std::uint64_t batches = 0; batches != options_.stop_after;) {
        const auto batch = feed.pop(device.stream());
        if (batch) {
          take(batch->info(),
               [&](std::size_t column) { return device.read(batch->device(column)); });
          ++batches;
        } else if (batch.status() == Status::end_of_epoch) {
          device.finish();
          end_epoch();
        } else if (batch.status() == Status::closed) {
          break;
        } else {
          throw Cancelled();
        }
      }
    }
    finish();
  }

 private:
  using ReadColumn = std::function<std::span<const std::byte>(std::size_t)>;

  void resume(const std::string& path);
  void save() const;
  ops::RunOptions run_options();
  void take(const ops::BatchInfo& batch, const ReadColumn& read);
  void end_epoch();
  void finish();

  // Building a cache is part of the first epoch's time.
  ops::Timeline::Clock::time_point opened_ = ops::Timeline::Clock::now();
  Options options_;
  ops::Loader loader_;
  ops::Identity identity_;
  ops::ResumeState state_;
  std::unique_ptr<ops::Timeline> timeline_;
  ops::Timeline::Clock::time_point start_;
  Report report_;
};

void feed_gpu(const Options& options);

}  // namespace penstock::feed
