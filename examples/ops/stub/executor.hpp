// Executor: runs calls in two stages, infer and then compute, and returns their stubs at once.
//
// Order       Each stage has one thread, which takes the calls in the order of submit(). So
//             inferring runs ahead of computing, and a call's input may be an earlier call's stub.
//             A call whose input is late holds up those behind it.
// Failure     An exception from a stage, or from an input, fails that call's stub and no other.
// Threads     Any thread may call anything. A stage's function may submit, but must not wait for
//             what it submitted.
// cancel()    Calls that are not being computed fail with Cancelled. The destructor cancels, and
//             waits for the functions that are running.
#pragma once

#include <memory>
#include <penstock/queue.hpp>
#include <penstock/task_group.hpp>
#include <span>
#include <vector>

#include "ops/core/callback.hpp"
#include "ops/core/tally.hpp"
#include "ops/stub/promise.hpp"

namespace penstock::ops {

struct Call {
  ResultType result = ResultType::any();
  std::vector<Stub> inputs = {};

  /// Optional. Without `infer`, the description comes with the value.
  Callback<Description(std::span<const Description> inputs)> infer = {};
  Callback<Value(std::span<const Value> inputs)> compute;
};

class Executor {
 public:
  /// Each stage has room for `backlog` waiting calls. Beyond that, submit() waits.
  explicit Executor(std::size_t backlog = 65'536);
  ~Executor();

  /// Throws Cancelled after cancel().
  Stub submit(Call call);
  Result<Stub> submit(Call call, const Wait& wait);

  /// Waits until every call so far has ended. From a stage's function it is a std::logic_error.
  Status wait_idle(const Wait& wait = {}) { return mark()->wait(wait); }

  /// The event that wait_idle() waits for, for a caller that waits in several steps.
  std::shared_ptr<WaitPost> mark();
  bool is_idle() const { return jobs_.is_zero(); }

  void cancel() noexcept;

 private:
  struct Job {
    Tally::Ticket ticket;
    StubPromise promise;
    Call call;
  };
  using Jobs = Queue<std::unique_ptr<Job>, Sharing::mpsc>;

  template <class Step>
  void run_stage(Jobs& jobs, Step step);

  Tally jobs_;
  Jobs to_infer_, to_compute_;
  std::stop_source cancelled_;
  TaskGroup stages_;
};

}  // namespace penstock::ops
