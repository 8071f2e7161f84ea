// The least that running a coroutine takes: a task type, and an executor that its owner drives.
#pragma once

#include <coroutine>
#include <exception>
#include <functional>
#include <penstock/queue.hpp>
#include <utility>

namespace penstock::test {

/// Starts at once, and keeps its frame until it is destroyed.
class Task {
 public:
  struct promise_type {
    Task get_return_object() {
      return Task(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() noexcept {}
    void unhandled_exception() noexcept { error = std::current_exception(); }

    std::exception_ptr error;
  };

  Task(Task&& other) noexcept : frame_(std::exchange(other.frame_, nullptr)) {}
  ~Task() {
    if (frame_) frame_.destroy();
  }

  /// Rethrows what ended it.
  bool is_done() const {
    if (frame_.promise().error) std::rethrow_exception(frame_.promise().error);
    return frame_.done();
  }

 private:
  explicit Task(std::coroutine_handle<promise_type> frame) : frame_(frame) {}

  std::coroutine_handle<promise_type> frame_;
};

class Executor {
 public:
  auto poster() {
    return [this](auto job) { (void)jobs_.push(job); };
  }

  std::size_t posted() const { return jobs_.size(); }

  void run_posted() {
    while (const auto job = jobs_.try_pop()) (*job)();
  }

  void run_until_done(const Task& task) {
    while (!task.is_done()) jobs_.pop().value()();
  }

 private:
  Queue<std::function<void()>> jobs_{64};
};

}  // namespace penstock::test
