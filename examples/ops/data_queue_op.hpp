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
#include "ops/shared_loop.hpp"
#include "ops/text.hpp"

namespace penstock::ops {

/// What decides the capacity of a channel that is given to an op.
enum class Capacity { as_given, from_prefetch };

template <class Backend = HostBackend>
class DataQueueOp final : public Op {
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
        // With drop_last, rows beyond rows() may have to fill in for dropped ones.
        positions_(batches_.options().count ? batches_.rows() : batches_.input().size()),
        chunk_(chunk_size(options.workers)),
        fits_capacity_(capacity == Capacity::from_prefetch && !options.prefetch),
        channel_(std::move(channel)),
        loaded_(options.workers, 1, std::clamp<std::size_t>(64 / chunk_, 2, 8), Deal::on_demand) {
    if (!channel_) throw std::invalid_argument("a DataQueueOp's channel is null");
    options.start.require_within(positions_);
    if (options.prefetch == 0U) throw std::invalid_argument("the prefetch must not be 0");
    if (capacity == Capacity::from_prefetch) channel_->set_capacity(options.prefetch.value_or(1));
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
  using Slot = typename Channel<Backend>::Slot;
  using Writing = std::shared_ptr<SharedLoop>;  // of a batch that several workers write

  static constexpr std::size_t mebibyte = std::size_t{1} << 20U;
  static constexpr std::size_t prefetch_bytes = (Backend::copies ? 64 : 320) * mebibyte;
  static constexpr std::size_t most_writers = 16;  // more would only wait for memory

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
    if (!take_turn(worker)) return false;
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
      if (slot) send(cuts.all[i - 1], *slot, ask_for_help(cuts.all[i - 1], *slot), worker);
      slot = reserve(cuts.all[i], bench.sizes, worker);
      if (!slot || cuts.all[i].info.error) {
        cuts.count = i + 1;
        loaded_.cancel();
      }
    }
    const bool more = chunk && (!loaded_.empty() || loaded_.is_closed());
    const Writing writing = slot ? ask_for_help(cuts.all[cuts.count - 1], *slot) : nullptr;
    (void)turn_.push({});
    if (slot) send(cuts.all[cuts.count - 1], *slot, writing, worker);
    return more;
  }

  // Meanwhile the worker helps to write other workers' batches. False if the op has stopped.
  bool take_turn(const Worker& worker) {
    for (;;) {
      const Result<Writing> next = [&] {
        const Timeline::Span span = worker.begin(Timeline::waiting_for_a_turn);
        return turn_.pop();
      }();
      if (!next || !*next) return static_cast<bool>(next);
      const Timeline::Span span = worker.begin("write");
      (*next)->help();
    }
  }

  Result<Slot> reserve(Cut& cut, std::vector<std::size_t>& sizes, const Worker& worker) {
    try {
      if (cut.info.rows != 0) batches_.describe(cut.rows(), cut.info.columns);
    } catch (const std::invalid_argument&) {
      cut.info.error = std::current_exception();
    }
    sizes.clear();
    for (const TensorSpec& column : cut.info.columns) sizes.push_back(column.bytes());
    if (fits_capacity_ && !sizes.empty()) fit_capacity(cut);
    const Timeline::Span span = worker.begin(Timeline::waiting_for_room);
    return channel_->reserve(sizes);
  }

  // It goes by a whole batch, since a run may start with a short one.
  void fit_capacity(const Cut& cut) {
    const std::size_t row_bytes = std::max<std::size_t>(cut.info.bytes() / cut.info.rows, 1);
    if (row_bytes <= largest_row_) return;
    largest_row_ = row_bytes;
    const std::uint64_t rows = std::min<std::uint64_t>(batches_.options().size, positions_);
    const std::size_t useful = std::min(options_.workers, most_writers) + 2;
    channel_->set_capacity(std::clamp<std::uint64_t>(prefetch_bytes / row_bytes / rows, 1, useful));
  }

  // With fewer slots than workers, those who wait for the turn share a large batch's writing. Only
  // the turn's holder calls it. Null if the batch is left to that worker.
  Writing ask_for_help(const Cut& cut, const Slot& slot) {
    const std::size_t rows = cut.info.rows;
    const std::size_t parts = std::min(cut.info.bytes() / mebibyte, rows);
    const std::size_t workers = std::min(options_.workers, most_writers);
    const std::size_t writers = std::min(parts, (workers - 1) / channel_->capacity() + 1);
    if (writers < 2) return nullptr;
    const auto write_part = [this, &cut, &slot, rows, parts](std::size_t part) {
      write(cut, rows * part / parts, rows * (part + 1) / parts, slot);
    };
    Writing writing = std::make_shared<SharedLoop>(parts, write_part);
    for (std::size_t i = 1; i < writers && turn_.size() + 1 < turn_.capacity(); ++i)
      (void)turn_.push(writing);
    return writing;
  }

  void write(const Cut& cut, std::size_t first, std::size_t end, const Slot& slot) const {
    for (std::size_t column = 0; column < slot.columns(); ++column) {
      const std::span<std::byte> all = slot.host(column);
      const std::size_t stride = all.size() / cut.info.rows;
      batches_.write(cut.rows().subspan(first, end - first), column,
                     all.subspan(first * stride, (end - first) * stride));
    }
  }

  // If the channel has stopped, the worker's next reserve says so.
  void send(Cut& cut, Slot& slot, const Writing& writing, const Worker& worker) {
    const Timeline::Span span = worker.begin("write");
    writing ? writing->finish() : write(cut, 0, cut.info.rows, slot);
    cut.info.ids.resize(cut.info.rows);
    std::ranges::transform(cut.rows(), cut.info.ids.begin(), &TensorRow::id);
    cut.info.worker = static_cast<std::size_t>(worker.id);
    (void)slot.commit(std::move(cut.info));
  }

  const BatchOp batches_;
  const RunOptions options_;
  const std::uint64_t positions_;
  const std::size_t chunk_;
  const bool fits_capacity_;
  const std::shared_ptr<Channel<Backend>> channel_;
  Connector<Chunk> loaded_;
  Queue<Writing> turn_{most_writers};      // requests for help, then null: the turn itself
  Collator collator_{batches_, options_};  // for whoever has the turn
  std::size_t largest_row_ = 0;            // likewise, in bytes
  TaskGroup workers_;
};

}  // namespace penstock::ops
