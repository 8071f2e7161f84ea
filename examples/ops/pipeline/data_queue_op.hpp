// DataQueueOp: workers that write a BatchOp's batches straight into the slots of a channel.
//
// Batches leave in order, with the same bytes for any number of workers. Every epoch ends with
// end_of_epoch, and the last is followed by closed. A row's error is thrown by pop() at its place,
// after the rows before it. Destroying the op cancels the channel and stops the workers; a Batch
// may outlive it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>

#include "ops/pipeline/batch_op.hpp"
#include "ops/pipeline/channel.hpp"
#include "ops/pipeline/engine.hpp"

namespace penstock::ops {

/// What decides the capacity of a channel that is given to an op.
enum class Capacity { as_given, from_prefetch };

template <class Backend = HostBackend>
class DataQueueOp final : public Op, Outlet {
 public:
  using Batch = typename Channel<Backend>::Batch;

  /// With a channel of its own.
  explicit DataQueueOp(BatchOp batches, const RunOptions& options = {}, Backend backend = {})
      : DataQueueOp(std::move(batches), options,
                    std::make_shared<Channel<Backend>>(1, std::move(backend)),
                    Capacity::from_prefetch) {}

  DataQueueOp(BatchOp batches, const RunOptions& options, std::shared_ptr<Channel<Backend>> channel,
              Capacity capacity = Capacity::as_given)
      : batches_(std::move(batches)),
        options_(options),
        fits_capacity_(capacity == Capacity::from_prefetch && !options.prefetch),
        channel_(prepared(std::move(channel), capacity)),
        runner_(batches_, options, placement_for(batches_, options), *this, *channel_) {}
  ~DataQueueOp() override { stop(); }  // before the workers' Outlet begins to end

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
  std::shared_ptr<Channel<Backend>> prepared(std::shared_ptr<Channel<Backend>> channel,
                                             Capacity capacity) const {
    if (!channel) throw std::invalid_argument("a DataQueueOp's channel is null");
    if (options_.prefetch == 0U) throw std::invalid_argument("the prefetch must not be 0");
    if (capacity == Capacity::from_prefetch) channel->set_capacity(options_.prefetch.value_or(1));
    return channel;
  }

  Status open(PendingBatch& batch, std::span<TensorRow> known, const Wait& wait) override {
    std::span<const std::size_t> sizes;
    if (!known.empty()) {
      if (batch.info.columns.empty()) batch.layout.make(batches_, known, batch.info);
      if (fits_capacity_) fit_capacity(batch.info);
      sizes = batch.layout.sizes();
    }
    auto slot = channel_->reserve(sizes, wait);
    if (!slot) return slot.status();
    batch.memory.clear();
    for (std::size_t column = 0; column < sizes.size(); ++column)
      batch.memory.push_back(slot->host(column));
    // If the channel has stopped, the next reserve says so.
    batch.commit = [slot = *std::move(slot)](BatchInfo&& info) mutable {
      for (std::size_t column = 0; column < info.columns.size(); ++column)
        slot.shrink(column, info.columns[column].bytes());
      (void)slot.commit(std::move(info));
    };
    return Status::ok;
  }

  void close() override { channel_->close(); }

  // It goes by a whole batch, since a run may start with a short one.
  void fit_capacity(const BatchInfo& info) {
    constexpr std::uint64_t mebibyte = 1U << 20U;
    constexpr std::uint64_t most_bytes = (Backend::copies ? 64 : 320) * mebibyte;
    const std::size_t row_bytes = std::max<std::size_t>(info.bytes() / info.rows, 1);
    if (row_bytes <= largest_row_) return;
    largest_row_ = row_bytes;
    const std::uint64_t bytes =
        row_bytes * std::min<std::uint64_t>(batches_.options().size, batches_.input().size());
    const std::uint64_t useful = std::clamp<std::uint64_t>(4 * mebibyte / bytes, 4, 16);
    channel_->set_capacity(std::clamp<std::uint64_t>(most_bytes / bytes, 1, useful));
  }

  const BatchOp batches_;
  const RunOptions options_;
  const bool fits_capacity_;
  std::size_t largest_row_ = 0;  // in bytes
  const std::shared_ptr<Channel<Backend>> channel_;
  Runner runner_;
};

}  // namespace penstock::ops
