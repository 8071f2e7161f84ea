#include "ops/pipeline/engine.hpp"

#include <algorithm>
#include <utility>

#include "ops/core/text.hpp"

namespace penstock::ops {
namespace {

using Fault = PendingBatch::Fault;

// Shuffled rows lie far apart, and are too short for the hardware prefetcher.
void prefetch(const TensorRow& row) noexcept {
  constexpr std::size_t line = 64;
  constexpr std::size_t most = 1024;
  for (const Tensor& column : row) {
    const std::span<const std::byte> bytes = column.bytes();
    for (std::size_t at = 0; at < std::min(bytes.size(), most); at += line)
      __builtin_prefetch(&bytes[at]);
  }
}

// Stops at the first row that has an error, or that does not fit the others.
std::optional<Fault> write_rows(PendingBatch::Part part) {
  constexpr std::size_t ahead = 3;
  PendingBatch& batch = *part.batch;
  const std::size_t end = part.first + part.count;
  for (std::size_t index = part.first; index < end; ++index) {
    if (index + ahead < end) prefetch(batch.store[index + ahead]);
    const TensorRow& row = batch.store[index];
    if (row.error) return Fault{index, index, row.error};
    try {
      batch.layout.write(row, index, batch.memory, batch.info);
    } catch (const std::invalid_argument&) {
      return Fault{index, 0, std::current_exception()};
    }
  }
  return std::nullopt;
}

void keep_first_rows(PendingBatch& batch, std::size_t rows) {
  BatchInfo& info = batch.info;
  info.next.position -= info.rows - rows;
  info.rows = rows;
  info.ids.resize(rows);
  for (std::vector<std::string>& column : info.strings)
    column.resize(std::min(rows, column.size()));
  for (TensorSpec& column : info.columns) {
    if (!is_string(column.type))
      column.shape = Shape(column.shape.sizes().subspan(1)).stacked(rows);
  }
}

}  // namespace

Engine::Engine(const BatchOp& batches, const RunOptions& options, Placement placement,
               Outlet& outlet, StartWorker start_worker)
    : batches_(batches),
      sequential_leaf_(batches.input().sequential_leaf()),
      timeline_(options.timeline),
      placement_(placement),
      outlet_(outlet),
      start_worker_(std::move(start_worker)),
      planner_(batches, options, placement),
      pacer_(options.workers),
      collator_(batches, options) {}

void Engine::work(int id, const std::stop_token& stop) {
  const Worker worker{stop, id, timeline_};
  Lock lock(mutex_);
  WaitPost& post = posts_.emplace_back();
  is_waking_ = false;
  while (!is_done_) {
    if (stop.stop_requested()) throw Cancelled();
    const bool is_spare = started_ - sleepers_.size() > pacer_.workers();
    switch (const Job job = is_spare ? Job::none : next_job()) {
      case Job::none: sleep(lock, worker, post); break;
      case Job::read: read(lock, worker); break;
      case Job::load: load(lock, worker); break;
      case Job::collate: collate(lock, worker); break;
      case Job::try_open:
      case Job::open: open(lock, worker, job); break;
      case Job::close: close(lock); break;
      case Job::write: {
        const Part part = to_write_.front();
        to_write_.pop_front();
        write(lock, worker, part);
      }
    }
  }
}

// Jobs that free memory come before jobs that allocate. A worker waits for room at the Outlet only
// when it has nothing else to do, so every open batch is left to workers that are not waiting
// there.
Engine::Job Engine::next_job() const {
  constexpr std::size_t batches_read_ahead = 2;
  const bool can_read = sequential_leaf_ != nullptr && !is_reading_ &&
                        unclaimed_.size() < batches_read_ahead && can_plan();
  // A sequential read cannot be shared, so it comes first if other workers can do the other jobs.
  if (can_read && pacer_.workers() > 1) return Job::read;
  if (!to_write_.empty()) return Job::write;
  if (!to_collate_.empty() && !is_collating_ && unopened_.empty() &&
      to_collate_.front()->state.loaded == to_collate_.front()->info.rows)
    return Job::collate;

  // Workers may run this far ahead of a slow row, or of the consumer.
  const auto window = [&] {
    const std::size_t part = std::min(rows_at_once(), batches_.options().size);
    return pacer_.workers() * std::max(4 * part, 8UZ) +
           (to_collate_.empty() ? 0 : to_collate_.front()->info.rows);
  };
  const bool can_load = (!unclaimed_.empty() || (sequential_leaf_ == nullptr && can_plan())) &&
                        rows_ahead_ < window();
  const bool can_open =
      !unopened_.empty() && !is_opening_ && unopened_.front()->state.has_first_row;
  if (can_open && !can_load && !can_read) return Job::open;
  if (can_open && !found_no_room_) return Job::try_open;
  if (can_load) return Job::load;
  if (can_read) return Job::read;

  const bool is_all_planned = planner_.is_finished() || is_ending_;
  return is_all_planned && sending_.empty() && to_collate_.empty() && !is_collating_ ? Job::close
                                                                                     : Job::none;
}

template <class Step>
void Engine::unlocked(Lock& lock, Step step) {
  int newcomer = 0;
  WaitPost* sleeper = nullptr;
  if (!is_waking_ && started_ - sleepers_.size() < pacer_.workers() && next_job() != Job::none) {
    is_waking_ = true;
    if (sleepers_.empty()) {
      newcomer = static_cast<int>(started_);
      ++started_;
    } else {
      sleeper = sleepers_.back();
      sleepers_.pop_back();
    }
  }
  lock.unlock();
  if (sleeper != nullptr) sleeper->set();
  if (newcomer != 0) start_worker_(newcomer);
  step();
  lock.lock();
}

void Engine::sleep(Lock& lock, const Worker& worker, WaitPost& post) {
  post.clear();
  sleepers_.push_back(&post);
  lock.unlock();
  {
    const Timeline::Span span = worker.begin(Timeline::waiting_for_a_turn);
    if (post.wait(worker.stop) != Status::ok) throw Cancelled();
  }
  lock.lock();
  is_waking_ = false;
}

// An epoch's end is planned only after its loads. Empty epochs have none, so most_pending bounds
// how many are planned ahead.
bool Engine::can_plan() const {
  constexpr std::size_t most_pending = 4096;
  if (is_ending_ || planner_.is_finished()) return false;
  return planner_.rows_left_in_epoch() != 0 ||
         (rows_unloaded_ == 0 && sending_.size() + to_collate_.size() < most_pending);
}

PendingBatch& Engine::plan() {
  if (spare_.empty()) spare_.push_back(std::make_unique<PendingBatch>());
  PendingBatch& batch = *spare_.back();
  planner_.plan(batch);
  rows_unloaded_ += batch.info.rows;
  if (placement_ == Placement::collated) {
    to_collate_.push_back(std::move(spare_.back()));
  } else {
    send(std::move(spare_.back()));
  }
  spare_.pop_back();
  return batch;
}

void Engine::send(std::unique_ptr<PendingBatch> batch) {
  if (batch->info.rows == 0) batch->state.has_first_row = true;
  unopened_.push_back(batch.get());
  sending_.push_back(std::move(batch));
}

void Engine::read(Lock& lock, const Worker& worker) {
  PendingBatch& batch = plan();
  if (batch.info.rows == 0) return;
  is_reading_ = true;
  unlocked(lock,
           [&] { sequential_leaf_->load(batch.info.epoch, batch.first, batch.rows(), worker); });
  is_reading_ = false;
  unclaimed_.push_back(&batch);
}

// Near an epoch's end, parts shrink below the source's best_run(), so that every worker gets one.
std::size_t Engine::rows_at_once() const {
  if (sequential_leaf_ != nullptr) return pacer_.rows_at_once();
  const std::uint64_t share =
      (planner_.rows_left_in_epoch() + rows_unloaded_) / pacer_.workers() / 2;
  return std::max(pacer_.rows_at_once(),
                  std::min<std::uint64_t>(batches_.input().best_run(), share));
}

Engine::Part Engine::claim() {
  PendingBatch& batch = *unclaimed_.front();
  const std::size_t left = batch.info.rows - batch.state.claimed;
  const std::size_t wanted = rows_at_once();
  const Part part{&batch, batch.state.claimed, left <= wanted + wanted / 2 ? left : wanted};
  batch.state.claimed += part.count;
  rows_ahead_ += part.count;
  if (part.count == left) unclaimed_.pop_front();
  return part;
}

void Engine::load(Lock& lock, Worker worker) {
  if (unclaimed_.empty()) {
    PendingBatch& planned = plan();
    if (planned.info.rows == 0) return;
    unclaimed_.push_back(&planned);
  }
  const Part part = claim();
  PendingBatch& batch = *part.batch;
  if (!is_ending_) {
    worker.already_loaded = sequential_leaf_;
    Pacer::Clock::time_point start, end;
    unlocked(lock, [&] {
      start = Pacer::Clock::now();
      batches_.input().load(batch.info.epoch, batch.first + part.first,
                            std::span(batch.store).subspan(part.first, part.count), worker);
      end = Pacer::Clock::now();
    });
    pacer_.note_load(part.count, start, end);
  }
  rows_unloaded_ -= part.count;
  batch.state.loaded += part.count;
  found_no_room_ = false;
  if (placement_ == Placement::collated) return;
  if (batch.state.is_open) return write(lock, worker, part);
  batch.waiting_parts.push_back(part);
  if (part.first == 0) batch.state.has_first_row = true;
}

void Engine::collate(Lock& lock, const Worker& worker) {
  std::unique_ptr<PendingBatch> loaded = std::move(to_collate_.front());
  to_collate_.pop_front();
  rows_ahead_ -= loaded->info.rows;
  PendingBatches complete;
  is_collating_ = true;
  unlocked(lock, [&, is_needed = !is_ending_] {
    if (is_needed) complete = collator_.add(std::move(loaded), worker);
    loaded.reset();
  });
  is_collating_ = false;
  if (is_ending_) return;
  for (std::unique_ptr<PendingBatch>& batch : complete) {
    if (batch->info.error) is_ending_ = true;
    batch->state.has_first_row = true;
    send(std::move(batch));
  }
}

void Engine::open(Lock& lock, const Worker& worker, Job job) {
  PendingBatch& batch = *unopened_.front();
  const bool is_dropped = batch.state.is_dropped;
  const std::size_t known = placement_ == Placement::collated ? batch.info.rows : 1;
  Status status = Status::ok;
  std::exception_ptr error;
  is_opening_ = true;
  unlocked(lock, [&] {
    if (is_dropped) return;
    if (batch.info.rows != 0) error = batch.store[0].error;
    if (error) return;
    const Timeline::Span span(job == Job::open ? timeline_ : nullptr, worker.id,
                              Timeline::waiting_for_room);
    try {
      if (batch.info.rows == 0 && !batch.info.error) batches_.input().flush();
      status = outlet_.open(batch, batch.rows().first(std::min(known, batch.info.rows)),
                            job == Job::open ? Wait(worker.stop) : Wait(std::chrono::seconds(0)));
    } catch (...) {
      if (batch.info.error) throw;
      error = std::current_exception();
    }
  });
  is_opening_ = false;
  found_no_room_ = status == Status::timeout;
  if (found_no_room_) return;
  if (status != Status::ok) throw Cancelled();

  unopened_.pop_front();
  batch.state.is_open = true;
  if (error) batch.state.fault = {0, 0, error};
  if (placement_ == Placement::collated) {
    constexpr std::size_t bytes_in_part = std::size_t{1} << 20U;
    const std::size_t rows = batch.info.rows;
    const std::size_t parts = std::min(batch.info.bytes() / bytes_in_part + 1, rows);
    for (std::size_t i = 0; i < parts; ++i)
      to_write_.push_back({&batch, rows * i / parts, rows * (i + 1) / parts - rows * i / parts});
  }
  to_write_.append_range(batch.waiting_parts);
  batch.waiting_parts.clear();
  if (batch.info.rows == 0) return commit_finished(lock, worker);
  // The worker goes on with the part that it has most likely just loaded.
  const Part part = to_write_.back();
  to_write_.pop_back();
  write(lock, worker, part);
}

void Engine::write(Lock& lock, const Worker& worker, Part part) {
  PendingBatch& batch = *part.batch;
  const bool is_dropped = batch.state.is_dropped;
  std::optional<Fault> fault;
  std::size_t misses = 0;
  Pacer::Clock::duration time{};
  unlocked(lock, [&] {
    const Timeline::Span span = worker.begin("write");
    const Pacer::Clock::time_point start = Pacer::Clock::now();
    if (batch.commit && !is_dropped) fault = write_rows(part);
    for (TensorRow& row : std::span(batch.store).subspan(part.first, part.count)) {
      misses += row.is_cache_miss ? 1 : 0;
      row.clear();
    }
    time = Pacer::Clock::now() - start;
  });
  pacer_.note_write(part.count, time);
  if (placement_ == Placement::beforehand) rows_ahead_ -= part.count;
  batch.info.cache_misses += misses;
  batch.state.written += part.count;
  if (fault && (!batch.state.fault || fault->row < batch.state.fault->row))
    batch.state.fault = std::move(fault);
  commit_finished(lock, worker);
}

// A batch waits for those before it, since a fault in one of them drops it.
void Engine::commit_finished(Lock& lock, const Worker& worker) {
  while (!sending_.empty() && sending_.front()->state.is_open &&
         sending_.front()->state.written == sending_.front()->info.rows) {
    std::unique_ptr<PendingBatch> batch = std::move(sending_.front());
    sending_.pop_front();
    if (batch->state.fault && !batch->state.is_dropped) end_at_fault(*batch);
    batch->info.worker = static_cast<std::size_t>(worker.id);
    unlocked(lock, [&] {
      if (batch->commit && !batch->state.is_dropped) batch->commit(std::move(batch->info));
      batch->commit = nullptr;
      batch->reset();
    });
    if (placement_ == Placement::beforehand || spare_.size() < pacer_.workers())
      spare_.push_back(std::move(batch));
  }
}

// Drops every batch planned after the fault, and then sends the fault's error.
void Engine::end_at_fault(PendingBatch& batch) {
  const Fault& fault = *batch.state.fault;
  const std::size_t rows = batches_.options().drop_last ? 0 : fault.rows_kept;
  for (const std::unique_ptr<PendingBatch>& later : sending_) later->state.is_dropped = true;
  auto ending = std::make_unique<PendingBatch>();
  ending->info.error = fault.error;
  if (rows == 0) ending->info.skipped = std::move(batch.info.skipped);
  send(std::move(ending));
  is_ending_ = true;
  batch.state.is_dropped = rows == 0;
  if (rows != 0) keep_first_rows(batch, rows);
}

void Engine::close(Lock& lock) {
  is_done_ = true;
  for (WaitPost* const sleeper : std::exchange(sleepers_, {})) sleeper->set();
  if (is_ending_) return;
  lock.unlock();
  outlet_.close();
  lock.lock();
}

void Runner::start(int id) {
  workers_.spawn(formatted("worker {}", id), [this, id](const std::stop_token& stop) {
    try {
      engine_.work(id, stop);
    } catch (const Cancelled&) {
      workers_.cancel();
    }
  });
}

void Runner::stop() noexcept {
  cancel();
  try {
    workers_.join();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the consumer gets the error
  }
}

}  // namespace penstock::ops
