// DataQueueOp: workers that write a BatchOp's batches straight into the slots of a channel.
//
// Batches leave in order, with the same bytes for any number of workers. Every epoch ends with
// end_of_epoch, and the last is followed by closed. A row's error is thrown by pop() at its place,
// after the rows before it. Destroying the op cancels the channel and stops the workers; a Batch
// may outlive it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <penstock/connector.hpp>
#include <penstock/queue.hpp>
#include <penstock/task_group.hpp>
#include <string>
#include <utility>
#include <vector>

#include "ops/batch_op.hpp"
#include "ops/channel.hpp"
#include "ops/collator.hpp"
#include "ops/op.hpp"
#include "ops/text.hpp"

namespace penstock::ops {

template <class Backend = HostBackend>
class DataQueueOp final : public Op {
 public:
  using Batch = typename Channel<Backend>::Batch;

  /// With a channel of its own.
  explicit DataQueueOp(BatchOp batches, const RunOptions& options = {}, Backend backend = {})
      : DataQueueOp(std::move(batches), options,
                    std::make_shared<Channel<Backend>>(
                        std::min<std::size_t>(options.workers, 16) + 2, std::move(backend))) {}

  DataQueueOp(BatchOp batches, const RunOptions& options, std::shared_ptr<Channel<Backend>> channel)
      : batches_(std::move(batches)),
        options_(options),
        // With drop_last, rows beyond rows() may have to fill in for dropped ones.
        positions_(batches_.options().count ? batches_.rows() : batches_.input().size()),
        chunk_(chunk_size(options.workers)),
        channel_(std::move(channel)),
        loaded_(options.workers, 1, std::clamp<std::size_t>(64 / chunk_, 2, 8), Deal::on_demand) {
    if (!channel_) throw std::invalid_argument("a DataQueueOp's channel is null");
    options.start.require_within(positions_);
    (void)turn_.push({});
    workers_.watch(*channel_, loaded_, turn_);
    for (std::size_t me = 0; me < options.workers; ++me) {
      workers_.spawn(formatted("batches {}", me), [this, me](std::stop_token stop) {
        work({std::move(stop), static_cast<int>(me), options_.timeline});
      });
    }
  }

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
  void cancel() noexcept { workers_.cancel(); }

  /// Cancels, and waits for the workers to end.
  void stop() noexcept {
    cancel();
    try {
      workers_.join();
    } catch (...) {  // NOLINT(bugprone-empty-catch): pop() reports it
    }
  }

 private:
  struct Turn {};
  using Slot = typename Channel<Backend>::Slot;

  // Consecutive rows. An epoch's last chunk may have none.
  struct Chunk {
    std::vector<TensorRow> store;
    std::size_t rows = 0;
    bool ends_epoch = false;
  };

  // What a worker keeps, so that a steady stream allocates little.
  struct Bench {
    Cuts cuts;
    std::vector<TensorRow> spare;
    std::vector<std::size_t> sizes;
  };

  // A batch at a time, unless its rows are slow or there are too few to go round.
  std::size_t chunk_size(std::size_t workers) const {
    if (workers == 0) throw std::invalid_argument("the number of workers must not be 0");
    const std::size_t most = std::min(batches_.options().size, batches_.input().grain());
    return std::clamp<std::uint64_t>(positions_ / workers / 8, 1, most);
  }

  // Workers load chunks in parallel, and a connector puts them in order. They take turns as its
  // consumer, to cut batches and reserve their slots, and write those in parallel again.
  void work(const Worker& worker) {
    const auto me = static_cast<std::size_t>(worker.id);
    const Progress start = options_.start;
    const std::uint64_t per_epoch = positions_ / chunk_ + 1;
    for (Bench bench;;) {
      const Result<std::uint64_t> ticket = claim(worker);
      if (!ticket) return;
      const std::uint64_t index = *ticket + start.position / chunk_;
      const std::uint64_t epoch = start.epoch + index / per_epoch;
      const std::uint64_t end = (index % per_epoch + 1) * chunk_;
      const std::uint64_t first = *ticket == 0 ? start.position : end - chunk_;
      if (epoch < options_.epochs) {
        Chunk chunk{std::move(bench.spare), std::min(end, positions_) - first, end > positions_};
        chunk.store.resize(chunk_);
        const auto rows = std::span(chunk.store).first(chunk.rows);
        bench.cuts.recycle(rows);
        batches_.input().load(epoch, first, rows, worker);
        if (loaded_.push(me, std::move(chunk)) != Status::ok) return;
      } else {
        loaded_.close(me);
      }
      while (send_next(bench, worker)) {
      }
    }
  }

  Result<std::uint64_t> claim(const Worker& worker) {
    const Timeline::Span span = worker.begin(Timeline::waiting_for_a_turn);
    return loaded_.claim(static_cast<std::size_t>(worker.id));
  }

  // False once no chunk is ready.
  bool send_next(Bench& bench, const Worker& worker) {
    if (const auto span = worker.begin(Timeline::waiting_for_a_turn); !turn_.pop()) return false;
    Result<Chunk> chunk = loaded_.pop(0, std::chrono::seconds(0));
    if (chunk.status() == Status::closed) channel_->close();
    Cuts& cuts = bench.cuts;
    cuts.count = 0;
    if (chunk) {
      if (collator_.add(std::span(chunk->store).first(chunk->rows), cuts) && chunk->ends_epoch)
        collator_.end_epoch(cuts, worker);
      bench.spare = std::move(chunk->store);
    }
    // Only the last cut is written after the turn. A slot held meanwhile could fill the channel.
    Result<Slot> slot(Status::empty);
    for (std::size_t i = 0; i < cuts.count; ++i) {
      if (slot) send(cuts.all[i - 1], *slot, worker);
      slot = reserve(cuts.all[i], bench.sizes, worker);
      if (!slot || cuts.all[i].info.error) {
        cuts.count = i + 1;
        loaded_.cancel();
      }
    }
    const bool more = chunk && (!loaded_.empty() || loaded_.is_closed());
    (void)turn_.push({});
    if (slot) send(cuts.all[cuts.count - 1], *slot, worker);
    return more;
  }

  Result<Slot> reserve(Cut& cut, std::vector<std::size_t>& sizes, const Worker& worker) {
    try {
      if (cut.info.rows != 0) batches_.describe(cut.rows(), cut.info.columns);
    } catch (const std::invalid_argument&) {
      cut.info.error = std::current_exception();
    }
    sizes.clear();
    for (const TensorSpec& column : cut.info.columns) sizes.push_back(column.bytes());
    const Timeline::Span span = worker.begin(Timeline::waiting_for_room);
    return channel_->reserve(sizes);
  }

  // If the channel has stopped, the worker's next reserve says so.
  void send(Cut& cut, Slot& slot, const Worker& worker) {
    const Timeline::Span span = worker.begin("write");
    for (std::size_t i = 0; i < slot.columns(); ++i) batches_.write(cut.rows(), i, slot.host(i));
    cut.info.ids.resize(cut.info.rows);
    std::ranges::transform(cut.rows(), cut.info.ids.begin(), &TensorRow::id);
    cut.info.worker = static_cast<std::size_t>(worker.id);
    (void)slot.commit(std::move(cut.info));
  }

  const BatchOp batches_;
  const RunOptions options_;
  const std::uint64_t positions_;
  const std::size_t chunk_;
  const std::shared_ptr<Channel<Backend>> channel_;
  Connector<Chunk> loaded_;
  Queue<Turn> turn_{1};
  Collator collator_{batches_, options_};  // for whoever has the turn
  TaskGroup workers_;
};

}  // namespace penstock::ops
