#include "ops/stub/executor.hpp"

#include <algorithm>
#include <utility>

namespace penstock::ops {
namespace {

thread_local const Executor* this_threads = nullptr;

void require_ok(Status status) {
  if (status != Status::ok) throw Cancelled();
}

template <class Stage>
std::vector<Stage> gather(const std::vector<Stub>& inputs,
                          Status (StubNode::*wait)(const Wait&) const,
                          const Stage& (StubNode::*get)() const, const std::stop_token& stop) {
  std::vector<Stage> stages;
  stages.reserve(inputs.size());
  for (const Stub& input : inputs) {
    require_ok(std::invoke(wait, input, stop));
    stages.push_back(std::invoke(get, input));
  }
  return stages;
}

}  // namespace

Executor::Executor(std::size_t backlog) : to_infer_(backlog), to_compute_(backlog) {
  stages_.watch(to_infer_, to_compute_);
  stages_.spawn("infer", [this, stop = cancelled_.get_token()] {
    run_stage(to_infer_, [&](std::unique_ptr<Job>& job) {
      if (const Call& call = job->call; call.infer) {
        job->promise.set_description(call.infer(
            gather(call.inputs, &StubNode::wait_description, &StubNode::description, stop)));
      }
      require_ok(to_compute_.push(std::move(job)));
    });
  });
  stages_.spawn("compute", [this, stop = cancelled_.get_token()] {
    run_stage(to_compute_, [&](const std::unique_ptr<Job>& job) {
      const Call& call = job->call;
      job->promise.set_value(
          call.compute(gather(call.inputs, &StubNode::wait_value, &StubNode::value, stop)));
    });
  });
}

template <class Step>
void Executor::run_stage(Jobs& jobs, Step step) {
  this_threads = this;
  while (auto job = jobs.pop()) {
    try {
      if (cancelled_.stop_requested()) throw Cancelled();
      step(*job);
    } catch (...) {
      (*job)->promise.set_exception(std::current_exception());
    }
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): the stages catch what their calls throw
Executor::~Executor() {
  cancel();
  stages_.join();
}

Stub Executor::submit(Call call) {
  Result<Stub> stub = submit(std::move(call), {});
  require_ok(stub.status());
  return *std::move(stub);
}

Result<Stub> Executor::submit(Call call, const Wait& wait) {
  if (!call.compute || std::ranges::count(call.inputs, nullptr) != 0)
    throw std::invalid_argument("a call's function or one of its inputs is null");
  StubPromise promise(std::move(call.result));
  Stub stub = promise.stub();
  auto job = std::make_unique<Job>(Job{jobs_.enter(), std::move(promise), std::move(call)});
  const Status status = this_threads == this ? to_infer_.try_push(std::move(job))
                                             : to_infer_.push(std::move(job), wait);
  if (status == Status::full)
    throw std::length_error(
        "the backlog is full, and the executor's own thread cannot wait for room");
  if (status != Status::ok) return status == Status::closed ? Status::cancelled : status;
  return Result<Stub>(std::in_place, std::move(stub));
}

std::shared_ptr<WaitPost> Executor::mark() {
  if (this_threads == this)
    throw std::logic_error("a call cannot wait for its own executor to be idle");
  return jobs_.mark();
}

// The queues are closed and not cancelled, so that the stages reach each call and fail it.
void Executor::cancel() noexcept {
  cancelled_.request_stop();
  to_infer_.close();
  to_compute_.close();
}

}  // namespace penstock::ops
