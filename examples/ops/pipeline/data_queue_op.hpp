// DataQueueOp: workers that write a BatchOp's batches straight into the slots of a channel.
//
// Batches leave in order, with the same bytes for any number of workers. Every epoch ends with
// end_of_epoch, and the last is followed by closed. A row's error is thrown by pop() at its place,
// after the rows before it. Destroying the op cancels the channel and stops the workers; a Batch
// may outlive it.
#pragma once

#include <memory>
#include <utility>

#include "ops/pipeline/batch_op.hpp"
#include "ops/pipeline/channel_outlet.hpp"
#include "ops/pipeline/engine.hpp"

namespace penstock::ops {

template <class Backend = HostBackend>
class DataQueueOp final : public Op {
 public:
  using Batch = typename Channel<Backend>::Batch;

  /// Creates its own channel.
  explicit DataQueueOp(BatchOp batches, const RunOptions& options = {}, Backend backend = {})
      : DataQueueOp(std::move(batches), options,
                    std::make_shared<Channel<Backend>>(1, std::move(backend)),
                    Capacity::from_prefetch) {}

  DataQueueOp(BatchOp batches, const RunOptions& options, std::shared_ptr<Channel<Backend>> channel,
              Capacity capacity = Capacity::as_given)
      : batches_(std::move(batches)),
        options_(options),
        channel_(channel ? std::move(channel)
                         : throw std::invalid_argument("a DataQueueOp's channel is null")),
        outlet_(batches_, *channel_, capacity, options.prefetch),
        runner_(batches_, options, placement_for(batches_, options), outlet_, *channel_) {}

  std::string_view name() const override { return "DataQueueOp"; }

  /// Reports skipped rows to RunOptions::on_skip, on this thread.
  Result<Batch> pop(typename Backend::Stream stream, const Wait& wait = {}) {
    const Timeline::Span span(options_.timeline, Timeline::consumer, Timeline::waiting_for_a_batch);
    return pop_batch(*channel_, stream, wait, options_.on_skip);
  }
  Result<Batch> pop(const Wait& wait = {})
    requires(!Backend::copies)
  {
    return pop(typename Backend::Stream{}, wait);
  }

  const BatchOp& batches() const noexcept { return batches_; }
  Channel<Backend>& channel() noexcept { return *channel_; }
  void cancel() noexcept { runner_.cancel(); }

  /// Cancels, and waits for the workers to end.
  void stop() noexcept { runner_.stop(); }

 private:
  const BatchOp batches_;
  const RunOptions options_;
  const std::shared_ptr<Channel<Backend>> channel_;
  ChannelOutlet<Backend> outlet_;
  Runner runner_;
};

}  // namespace penstock::ops
