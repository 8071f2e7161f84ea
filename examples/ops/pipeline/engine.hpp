// Engine: the jobs that turn a BatchOp's rows into batches at an Outlet, for workers to share.
//
// A batch is planned, loaded in parts, opened at the Outlet, written in parts, and committed.
// Loads and writes run in parallel. Batches are opened and committed in order, so the bytes do not
// depend on the workers. An epoch's loads all end before the next epoch's begin. A row's error
// follows the rows before it, and ends the run.
//
// An Engine has no threads of its own: a Runner provides them.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <penstock/task_group.hpp>
#include <penstock/wait_post.hpp>
#include <vector>

#include "ops/core/adaptive_mutex.hpp"
#include "ops/pipeline/collator.hpp"
#include "ops/pipeline/pacer.hpp"
#include "ops/pipeline/planner.hpp"

namespace penstock::ops {

class Engine {
 public:
  /// Starts a thread that calls work() with this id. The Engine starts workers as jobs appear.
  using StartWorker = std::function<void(int id)>;

  /// `batches` and `outlet` must outlive the Engine. The caller starts worker 0.
  Engine(const BatchOp& batches, const RunOptions& options, Placement placement, Outlet& outlet,
         StartWorker start_worker);

  /// Does jobs until the run ends. Throws Cancelled if `stop` or the Outlet ends it.
  void work(int id, const std::stop_token& stop);

 private:
  using Lock = std::unique_lock<AdaptiveMutex>;
  using Part = PendingBatch::Part;
  using Batches = std::deque<std::unique_ptr<PendingBatch>>;

  enum class Job { none, read, write, collate, try_open, load, open, close };

  // Each of these is called, and returns, with the lock held.
  Job next_job() const;
  void read(Lock& lock, const Worker& worker);
  void load(Lock& lock, Worker worker);
  void collate(Lock& lock, const Worker& worker);
  void open(Lock& lock, const Worker& worker, Job job);
  void write(Lock& lock, const Worker& worker, Part part);
  void commit_finished(Lock& lock, const Worker& worker);
  void close(Lock& lock);
  void sleep(Lock& lock, const Worker& worker, WaitPost& post);

  bool can_plan() const;
  PendingBatch& plan();
  Part claim();
  void send(std::unique_ptr<PendingBatch> batch);
  void end_at_fault(PendingBatch& batch);
  std::size_t rows_at_once() const;

  // Runs `step` without the lock, after waking or starting a worker for the next job, if any.
  template <class Step>
  void unlocked(Lock& lock, Step step);

  const BatchOp& batches_;
  const MappableOp* const sequential_leaf_;
  Timeline* const timeline_;
  const Placement placement_;
  Outlet& outlet_;
  const StartWorker start_worker_;

  AdaptiveMutex mutex_;  // guards all the members below
  Planner planner_;
  Pacer pacer_;
  Collator collator_;  // used without the lock, by the worker that has set is_collating_

  // A batch is in one of these, in the run's order, until it is committed.
  Batches to_collate_;
  Batches sending_;
  PendingBatches spare_;

  std::deque<PendingBatch*> unclaimed_;  // those with rows that no worker has taken
  std::deque<PendingBatch*> unopened_;   // the tail of sending_ that the Outlet has not opened
  std::deque<Part> to_write_;

  std::size_t rows_unloaded_ = 0;  // planned, and not yet loaded
  std::size_t rows_ahead_ = 0;     // claimed, and not yet written or collated
  bool is_reading_ = false;
  bool is_collating_ = false;
  bool is_opening_ = false;
  bool found_no_room_ = false;  // at the Outlet, since the latest load
  bool is_ending_ = false;      // an error has been queued, so no more is loaded
  bool is_done_ = false;

  std::deque<WaitPost> posts_;       // one for each worker
  std::vector<WaitPost*> sleepers_;  // the latest is woken first, since its cache is warmest
  std::size_t started_ = 1;
  bool is_waking_ = true;  // a worker has been woken or started, and has yet to take the lock
};

/// An Engine with its own threads. The destructor cancels them, and waits for them.
class Runner {
 public:
  /// Cancelling or failing the Runner also stops `watched`, the queue behind the Outlet.
  template <Stoppable Primitive>
  Runner(const BatchOp& batches, const RunOptions& options, Placement placement, Outlet& outlet,
         Primitive& watched)
      : engine_(batches, options, placement, outlet, [this](int id) { start(id); }) {
    workers_.watch(watched);
    start(0);
  }

  void cancel() noexcept { workers_.cancel(); }
  void fail(std::exception_ptr error) { workers_.fail(std::move(error)); }

  /// Cancels, and waits for the workers to end.
  void stop() noexcept;

 private:
  void start(int id);

  Engine engine_;
  TaskGroup workers_;
};

}  // namespace penstock::ops
